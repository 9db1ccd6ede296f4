package sparklog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"
)

const header = "v1"

// A File is a data file that the log lists.
type File struct {
	// Name is relative to the output folder.
	Name string
	Size int64
	// root is the output folder's URI, as the entry spells it.
	root     string
	modified time.Time
}

// A line is Spark's SinkFileStatus.
type line struct {
	Path             string `json:"path"`
	Size             int64  `json:"size"`
	IsDir            bool   `json:"isDir"`
	ModificationTime int64  `json:"modificationTime"`
	BlockReplication int    `json:"blockReplication"`
	BlockSize        int64  `json:"blockSize"`
	Action           string `json:"action"`
}

// hadoopBlockSize is what Hadoop reports for local files and for S3.
const hadoopBlockSize = 32 << 20

func escape(name string) string { return (&url.URL{Path: name}).EscapedPath() }

// appendFiles adds lines to an entry. Spark cannot read a blank one.
func appendFiles(entry []byte, root string, files []File, now time.Time) []byte {
	for _, f := range files {
		text, _ := json.Marshal(line{ // strings and numbers always encode
			Path: root + escape("/"+f.Name), Size: f.Size, ModificationTime: now.UnixMilli(),
			BlockReplication: 1, BlockSize: hadoopBlockSize, Action: "add",
		})
		entry = append(append(entry, '\n'), text...)
	}
	return entry
}

// body returns an entry's lines after the first, each with the break before it.
func body(entry []byte) ([]byte, error) {
	entry = bytes.TrimSpace(bytes.TrimPrefix(entry, []byte("\xef\xbb\xbf")))
	first, _, _ := bytes.Cut(entry, []byte("\n"))
	if string(bytes.TrimSpace(first)) != header {
		return nil, errors.New("it does not start with " + header + ", the only version that Weir reads")
	}
	return entry[len(first):], nil
}

// parse reads a [body]. Paths are absolute, and Spark may know the folder under
// another name than Weir does, so the root is taken to end where the partition
// folders begin. Of those that look like one, the root has ownLevels.
func parse(body []byte, ownLevels int) ([]File, error) {
	var files []File
	number := 0
	for text := range bytes.Lines(body) {
		if number++; len(bytes.TrimSpace(text)) == 0 {
			continue
		}
		var l line
		if err := json.Unmarshal(text, &l); err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		if l.IsDir {
			continue
		}
		parts := strings.Split(l.Path, "/")
		rootEnd := len(parts) - 1 - max(0, partitionLevels(parts[:len(parts)-1])-ownLevels)
		name, err := url.PathUnescape(strings.Join(parts[rootEnd:], "/"))
		if err != nil || rootEnd == 0 || !isLocal(name) || l.Size < 0 {
			return nil, fmt.Errorf("line %d has no valid path and size", number)
		}
		files = append(files, File{name, l.Size, strings.Join(parts[:rootEnd], "/"), time.UnixMilli(l.ModificationTime)})
	}
	return files, nil
}

func isLocal(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part == "." || part == ".." {
			return false
		}
	}
	return true
}

// partitionLevels counts the last folders of a path that look like column=value.
func partitionLevels(folders []string) (n int) {
	for n < len(folders) && strings.Contains(folders[len(folders)-1-n], "=") {
		n++
	}
	return n
}
