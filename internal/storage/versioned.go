package storage

import (
	"encoding/json"
	"errors"
)

// DecodeVersioned reads a JSON object that has a "version", and validates it.
// One of a version above newest is left unread; the caller compares the two.
func DecodeVersioned(data []byte, newest int, into any, validate func() error) (version int, err error) {
	var header struct {
		Version int `json:"version"`
	}
	switch err = json.Unmarshal(data, &header); {
	case err != nil || header.Version > newest:
	case header.Version < 1:
		err = errors.New("it has no format version")
	default:
		if err = json.Unmarshal(data, into); err == nil {
			err = validate()
		}
	}
	return header.Version, err
}
