package redact

import (
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestText(t *testing.T) {
	const long = "0123456789abcdefghijklmnopqrstuvwxyz"
	for _, c := range []struct{ secret, text, want string }{
		{"hunter2", `invalid input "hunter2", hunter2`, `invalid input "***", ***`},
		{"e", "Duplicate entry 'e'", "Duplicate entry '***'"},
		{"password", "key 'mypassword1'", "key 'my***1'"},
		{"a\"b\n", `"a\"b\n" is bad`, `"***" is bad`},
		{long, "entry '" + long[:20] + "...'", "entry '***...'"},
		{long, "near '" + long[10:] + "'", "near '***'"},
		{long, "0123 stays", "0123 stays"},
		{"", "nothing", "nothing"},
	} {
		if got := (Secrets{"other", c.secret}).Text(c.text); got != c.want {
			t.Errorf("%q in %q: got %q, want %q", c.secret, c.text, got, c.want)
		}
	}
}

func TestAnErrorKeepsItsCause(t *testing.T) {
	err := Secrets{"hunter2"}.Error(fmt.Errorf("hunter2: %w", io.EOF))
	if err.Error() != "***: EOF" || !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}
