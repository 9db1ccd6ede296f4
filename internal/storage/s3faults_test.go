package storage_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/internal/storage/s3test"
)

func TestA200WithoutAResultIsNoSuccess(t *testing.T) {
	for name, body := range map[string]string{
		"empty": "", "blank": `<?xml version="1.0" encoding="UTF-8"?>` + "\n  ", "torn": "<Result><ETag>",
		"error": "\n<Error><Code>InternalError</Code></Error>",
	} {
		t.Run(name, func(t *testing.T) {
			f := s3test.New(t)
			s := open(t, f.URL("a"))
			must(t, s.Put(t.Context(), "staged", []byte("rows")))
			var requests atomic.Int64
			f.Meddle(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
				hasResult := r.Method == http.MethodPost || r.Header.Get("X-Amz-Copy-Source") != "" || r.URL.Query().Has("list-type")
				if hasResult && requests.Add(1)%2 == 1 {
					_, _ = io.WriteString(w, body)
					return
				}
				store.ServeHTTP(w, r)
			})
			must(t, s.Move(t.Context(), []storage.Move{{From: "staged", To: "published"}}))
			if data, err := s.Get(t.Context(), "published"); string(data) != "rows" {
				t.Fatalf("the moved file holds %q (%v)", data, err)
			}
			if names, err := s.List(t.Context(), ""); !slices.Equal(names, []string{"published"}) {
				t.Fatalf("listed %v (%v)", names, err)
			}
			wantUploaded(t, f, s, 5<<20+1)
		})
	}
}

func TestThrottlingIsWaitedOutFromTheFirstRequest(t *testing.T) {
	f := s3test.Fake(t)
	var requests atomic.Int64
	f.Meddle(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if requests.Add(1) <= 4 {
			refuse(w, http.StatusServiceUnavailable, "SlowDown", "")
			return
		}
		store.ServeHTTP(w, r)
	})
	_, err := open(t, f.URL("a")).List(t.Context(), "")
	must(t, err)
}

func TestAnExpiredTokenIsNotWaitedOut(t *testing.T) {
	f := s3test.Fake(t)
	var requests atomic.Int64
	f.Meddle(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if requests.Add(1) <= 4 {
			refuse(w, http.StatusBadRequest, "ExpiredToken", "")
			return
		}
		store.ServeHTTP(w, r)
	})
	_, err := open(t, f.URL("a")+"&sessionToken=old").List(t.Context(), "")
	wantError(t, err, "refused the credentials (ExpiredToken)")
}

func TestTheOutputOfACredentialProcessIsNeverShown(t *testing.T) {
	f, dir := s3test.Fake(t), t.TempDir()
	output, config := filepath.Join(dir, "output"), filepath.Join(dir, "config")
	must(t, os.WriteFile(config, fmt.Appendf(nil, "[profile etl]\ncredential_process = cat '%s'\n", output), 0o600))
	t.Setenv("AWS_CONFIG_FILE", config)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(dir, "none"))
	// Having expired, these are fetched again for each request.
	valid := fmt.Appendf(nil, `{"Version":1,"AccessKeyId":%q,"SecretAccessKey":%q,"Expiration":%q}`,
		f.AccessKey, f.SecretKey, time.Now().Add(-time.Minute).Format(time.RFC3339))
	must(t, os.WriteFile(output, valid, 0o600))
	location := f.Root + "?profile=etl&endpoint=" + f.Endpoint
	running := open(t, location)
	must(t, running.Put(t.Context(), "x", nil))

	must(t, os.WriteFile(output, append([]byte("a notice\n"), valid...), 0o600))
	for _, s := range []storage.Store{running, open(t, location)} {
		_, err := s.Get(t.Context(), "x")
		if wantError(t, err, "credential_process"); strings.Contains(err.Error(), f.SecretKey) {
			t.Errorf("%v shows the secret", err)
		}
	}
}
