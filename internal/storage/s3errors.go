package storage

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/smithy-go"
)

// errCutShort marks an answer whose body did not arrive whole. S3 may send 200
// before it has done the work, and the SDK takes an empty body for a success.
var errCutShort = errors.New("the answer was cut short")

func mayPass(err error) bool {
	passing := []string{"ConditionalRequestConflict", "OperationAborted", "InternalError", "BadDigest", "IncompleteBody"}
	unreadable := status(err) == http.StatusOK
	// The name of a store in a container may vanish while it restarts.
	_, unnamed := errors.AsType[*net.DNSError](err)
	return unreadable || unnamed || errors.Is(err, errCutShort) || errors.Is(err, io.ErrUnexpectedEOF) || status(err) == http.StatusTooManyRequests ||
		slices.Contains(passing, code(err)) || retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool()
}

// status is zero for a request that had no answer.
func status(err error) int {
	if response, ok := errors.AsType[*awshttp.ResponseError](err); ok && response.Response.Response != nil {
		return response.HTTPStatusCode()
	}
	return 0
}

func code(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

func refusedLogin(err error) bool {
	return slices.Contains([]string{"InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "ExpiredToken"}, code(err))
}

// withoutOutput hides what a credential_process has printed, which the SDK quotes.
func withoutOutput(err error) error {
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		return errors.New("the credential_process of the AWS profile failed, or printed no valid credentials; run it to see why")
	}
	return err
}

func isMissing(err error) bool {
	return status(err) == http.StatusNotFound && code(err) != "NoSuchBucket"
}

// An s3Error says what to do. It leaves out the store's own words for a refused
// login, in which some repeat the key.
type s3Error struct {
	cause  error
	server string
}

func (e s3Error) Unwrap() error { return e.cause }

func (e s3Error) Error() string {
	api, answered := errors.AsType[smithy.APIError](e.cause)
	switch code := code(e.cause); {
	case !answered:
		cause := e.cause
		if send, ok := errors.AsType[*awshttp.ResponseError](cause); ok {
			cause = send.Err
		}
		return fmt.Sprintf("no answer from %s: %v", e.server, withoutOutput(cause))
	case code == "NoSuchBucket":
		return "the bucket does not exist; create it, or check the endpoint"
	case refusedLogin(e.cause):
		return fmt.Sprintf("%s refused the credentials (%s); check accessKey, secretKey and any sessionToken", e.server, code)
	case status(e.cause) == http.StatusForbidden && code != "RequestTimeTooSkewed":
		return fmt.Sprintf("%s denied access (%s); check the credentials, which must be allowed to list the bucket "+
			"and to get, put and delete objects, and set sse or kmsKeyId if the bucket's policy demands encryption", e.server, code)
	}
	return fmt.Sprintf("%s answered %d %s: %s", e.server, status(e.cause), api.ErrorCode(), api.ErrorMessage())
}

// MayPass reports whether a store's error may be gone at another try. That of
// an object which was replaced while [ReadParts] read it is one.
func MayPass(err error) bool {
	_, ofS3 := errors.AsType[s3Error](err)
	return ofS3 && (mayPass(err) || status(err) == http.StatusPreconditionFailed)
}
