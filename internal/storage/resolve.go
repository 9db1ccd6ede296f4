package storage

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"
)

// Resolve finds a file that another file in a store names, by a path or URL
// without escapes. It may lie outside the store's folder, but must be on the same
// disk or in the same bucket: what a file says never leads to another host, nor
// from a bucket to the local disk.
func Resolve(from Store, location string) (store Store, name string, _ error) {
	isURL := IsURL(location)
	if !isURL && filepath.IsLocal(location) {
		return from, location, nil
	}
	scheme, rest, _ := strings.Cut(location, ":")
	host, file := "", location
	if isURL {
		file = rest
		if after, hasHost := strings.CutPrefix(rest, "//"); hasHost {
			host, file, _ = strings.Cut(after, "/")
			file = "/" + file
		}
	}
	within := func(folder string) string {
		if !path.IsAbs(file) {
			file = path.Join(folder, file)
		}
		return strings.TrimPrefix(path.Clean(file), "/")
	}
	switch s := from.(type) {
	case *disk:
		if !isURL || (strings.EqualFold(scheme, "file") && (host == "" || host == "localhost")) {
			return NewDisk(s.fs, "/"), within(filepath.ToSlash(s.root)), nil
		}
	case *s3Store:
		if !isURL || (IsS3(location) && host == s.bucket) {
			return s.bucketRoot(), within("/" + s.prefix), nil
		}
	}
	place := "another folder"
	if isURL {
		place = scheme + "://" + host[strings.LastIndexByte(host, '@')+1:]
	}
	return nil, "", fmt.Errorf("%s names the file %s at %s, and Weir follows such names only within one disk or bucket; copy the files there",
		from.Path(""), path.Base(file), place)
}

func (s *s3Store) bucketRoot() *s3Store {
	s.makeRoot.Do(func() {
		location := s.s3Location
		location.prefix = ""
		s.root = &s3Store{s3Client: s3Client{s3Location: location}, blocks: s.blocks}
	})
	return s.root
}
