package main

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// A page's results stand between these.
const (
	resultsStart = "<!-- results: written by make bench -->"
	resultsEnd   = "<!-- end of results -->"
)

// readPage returns what stands before and after a page's results, with the markers.
func readPage(path string) (before, after string, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", "", fmt.Errorf("-page: %w", err)
	}
	before, rest, _ := strings.Cut(string(text), resultsStart)
	_, after, found := strings.Cut(rest, resultsEnd)
	if !found {
		return "", "", fmt.Errorf("-page: %s has no place for the results; add the lines %s and %s", path, resultsStart, resultsEnd)
	}
	return before + resultsStart, resultsEnd + after, nil
}

// writePage replaces a page's results, and puts any chart beside it under the same name.
func writePage(path, results, svg string) error {
	before, after, err := readPage(path)
	if err != nil {
		return err
	}
	if svg != "" {
		file := strings.TrimSuffix(path, ".md") + ".svg"
		if err := os.WriteFile(file, []byte(svg), 0o644); err != nil {
			return err
		}
		results = fmt.Sprintf("![Records a second and peak memory of each system](%s)\n\n%s", url.PathEscape(filepath.Base(file)), results)
	}
	results = "\n\n" + results + "\n"
	if strings.Contains(before, "\r\n") {
		results = strings.ReplaceAll(results, "\n", "\r\n")
	}
	return os.WriteFile(path, []byte(before+results+after), 0o644)
}
