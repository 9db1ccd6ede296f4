package storage

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// A multipartUpload is an object that nobody sees until it is completed.
type multipartUpload struct {
	Name string `json:"name"`
	// ID is empty until the upload has begun.
	ID    string         `json:"id"`
	Parts []uploadedPart `json:"parts"`
	// creation is the [writeID] of an upload that must not replace an object, or empty.
	creation string
}

type uploadedPart struct {
	ETag  *string `json:"etag"`
	CRC32 *string `json:"crc32,omitempty"`
}

const abortTimeout = 5 * time.Second

func (s *s3Store) beginUpload(ctx context.Context, u *multipartUpload) error {
	in := &s3.CreateMultipartUploadInput{Bucket: &s.bucket, Key: new(s.key(u.Name)), ServerSideEncryption: s.sse, SSEKMSKeyId: s.kmsKey()}
	if u.creation != "" {
		in.Metadata = map[string]string{writeID: u.creation}
	}
	if s.checksum == "crc32" {
		in.ChecksumAlgorithm = types.ChecksumAlgorithmCrc32
	}
	return s.do(ctx, "write", u.Name, func(api *s3.Client) error {
		out, err := api.CreateMultipartUpload(ctx, in)
		if err != nil {
			return err
		}
		u.ID = aws.ToString(out.UploadId)
		if u.ID == "" {
			return errCutShort
		}
		return nil
	})
}

// uploadPart adds the next part, and begins the upload if need be.
func (s *s3Store) uploadPart(ctx context.Context, u *multipartUpload, part body) (err error) {
	if u.ID == "" {
		if err := s.beginUpload(ctx, u); err != nil {
			return err
		}
	}
	in := &s3.UploadPartInput{
		Bucket: &s.bucket, Key: new(s.key(u.Name)), UploadId: &u.ID,
		PartNumber: new(int32(len(u.Parts) + 1)), ContentLength: new(part.Size()),
	}
	if in.ContentMD5, in.ChecksumCRC32, err = s.sums(part); err != nil {
		return err
	}
	return s.do(ctx, "write", u.Name, func(api *s3.Client) error {
		in.Body = fromStart(part)
		out, err := api.UploadPart(ctx, in)
		if err == nil {
			u.Parts = append(u.Parts, uploadedPart{ETag: out.ETag, CRC32: in.ChecksumCRC32})
		}
		return err
	})
}

// completeUpload may get NoSuchUpload after a try of its own whose reply was lost.
func (s *s3Store) completeUpload(ctx context.Context, u multipartUpload) error {
	list := &types.CompletedMultipartUpload{}
	for i, p := range u.Parts {
		list.Parts = append(list.Parts, types.CompletedPart{PartNumber: new(int32(i + 1)), ETag: p.ETag, ChecksumCRC32: p.CRC32})
	}
	in := &s3.CompleteMultipartUploadInput{Bucket: &s.bucket, Key: new(s.key(u.Name)), UploadId: &u.ID, MultipartUpload: list}
	if u.creation != "" {
		in.IfNoneMatch = new("*")
	}
	return s.do(ctx, "write", u.Name, func(api *s3.Client) error {
		out, err := api.CompleteMultipartUpload(ctx, in)
		if err == nil && out.ETag == nil && out.Key == nil {
			return errCutShort
		}
		return err
	})
}

// abortUpload tries once to discard the parts, which are invisible if they stay.
func (s *s3Store) abortUpload(ctx context.Context, u multipartUpload) error {
	if u.ID == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, abortTimeout)
	defer cancel()
	api, err := s.connect(ctx)
	if err == nil {
		_, err = api.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &s.bucket, Key: new(s.key(u.Name)), UploadId: &u.ID})
	}
	return err
}
