package testserver

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"syscall"
)

// StartS3 starts SeaweedFS, which lasts as long as this process, and returns
// the value of [S3Variable] for it.
func StartS3() (string, error) {
	home, err := installed("s3")
	if err != nil {
		return "", err
	}
	dir, _, err := TempDir("s3")
	if err != nil {
		return "", err
	}
	args := []string{
		"server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", "-s3.port.iceberg=0",
		"-master.volumeSizeLimitMB=256", "-volume.max=64", "-volume.minFreeSpace=0", "-master.telemetry=false",
	}
	var addr string
	for _, service := range []string{"master", "volume", "filer", "s3"} {
		for _, flag := range []string{".port.grpc=", ".port="} {
			if addr, err = freeAddr(); err != nil {
				return "", err
			}
			_, port, _ := net.SplitHostPort(addr)
			args = append(args, "-"+service+flag+port)
		}
	}
	const key, secret = "weir", "weir-test-secret"
	cmd := exec.Command(filepath.Join(home, "env", "bin", "weed"), args...)
	cmd.Dir, cmd.Env = dir, []string{"AWS_ACCESS_KEY_ID=" + key, "AWS_SECRET_ACCESS_KEY=" + secret, "AWS_EC2_METADATA_DISABLED=true"}
	p, err := startProcess("SeaweedFS", cmd, filepath.Join(dir, "log"), syscall.SIGKILL)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("http://%s:%s@%s", key, secret, addr), p.await(func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+"/healthz", nil)
		if err != nil {
			return err
		}
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		return response.Body.Close()
	})
}
