package storage

import (
	"net"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
)

func TestAVanishedHostNameIsWaitedOutOnlyOnceTheStoreHasAnswered(t *testing.T) {
	for _, answered := range []bool{false, true} {
		c, tries := &s3Client{api: s3.New(s3.Options{})}, 0
		c.answered.Store(answered)
		err := c.do(t.Context(), "read", "x", func(*s3.Client) error {
			if tries++; tries > s3FirstTries {
				return nil
			}
			return &net.DNSError{Err: "no such host", IsNotFound: true}
		})
		if (err == nil) != answered {
			t.Errorf("answered %t: got %v after %d tries", answered, err, tries)
		}
	}
}
