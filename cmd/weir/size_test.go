package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Once reflect.Value.MethodByName is reachable, as it is through text/template
// and so through cobra's Set…Template, the linker keeps every exported method,
// and the binary grows by a fifth. The test's own binary cannot show this,
// since the fake servers in it use such reflection.
func TestTheStrippedBinaryStaysSmall(t *testing.T) {
	const maxBytes = 60_000_000
	binary := filepath.Join(t.TempDir(), "weir")
	build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w -dumpdep", "-o", binary, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // as released, even where the race detector has turned cgo on
	graph, err := build.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, graph[max(0, len(graph)-2000):])
	}
	for edge := range bytes.Lines(graph) {
		if bytes.Contains(edge, []byte("<ReflectMethod>")) {
			t.Fatalf("the linker cannot drop unused methods, since one is looked up by reflection: %s", edge)
		}
	}
	info, err := os.Stat(binary)
	if err != nil {
		t.Fatal(err)
	}
	if info.Size() > maxBytes {
		t.Errorf("the stripped binary has %d bytes, and the limit is %d", info.Size(), maxBytes)
	}
}
