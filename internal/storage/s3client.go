package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"github.com/weir/weir/internal/sleep"
)

const (
	// A store that has never answered, or refuses a token, gets few tries, so that
	// a wrong setting fails soon. Later, an outage is waited out for s3Patience.
	s3FirstTries = 4
	s3Patience   = 5 * time.Minute
	s3FirstPause = 25 * time.Millisecond
	s3MaxPause   = 5 * time.Second
	// s3Timeout bounds one request.
	s3Timeout = 2 * time.Minute
	// s3Parallel is how many requests one operation has in flight.
	s3Parallel = 16
)

// An s3Client connects at its first request, and retries what may pass.
type s3Client struct {
	s3Location

	mu       sync.Mutex
	api      *s3.Client
	answered atomic.Bool
}

func (c *s3Client) connect(ctx context.Context) (*s3.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.api != nil {
		return c.api, nil
	}
	options := []func(*config.LoadOptions) error{
		config.WithRegion(c.region), config.WithSharedConfigProfile(c.profile), config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(s3Timeout).WithTransportOptions(func(t *http.Transport) {
			t.MaxIdleConnsPerHost = 2 * s3Parallel
		})),
	}
	if c.accessKey != "" {
		options = append(options, config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(c.accessKey, c.secretKey, c.sessionToken)))
	}
	loaded, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return nil, fmt.Errorf("read the AWS configuration: %w", err)
	}
	if _, err := loaded.Credentials.Retrieve(ctx); err != nil {
		return nil, fmt.Errorf("found no AWS credentials; give accessKey and secretKey in a connection, or set AWS_PROFILE: %w", withoutOutput(err))
	}
	c.api = s3.NewFromConfig(loaded, func(o *s3.Options) {
		o.Region, o.Retryer = cmp.Or(o.Region, "us-east-1"), aws.NopRetryer{}
		if c.endpoint != "" {
			o.BaseEndpoint = &c.endpoint
		}
		o.UsePathStyle = o.BaseEndpoint != nil
		if c.pathStyle != nil {
			o.UsePathStyle = *c.pathStyle
		}
		// The SDK's own checksums travel in trailers, which many stores refuse.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	})
	return c.api, nil
}

// do makes a request about a name until it has a lasting answer. The request
// may therefore take effect more than once.
func (c *s3Client) do(ctx context.Context, verb, name string, request func(*s3.Client) error) error {
	start, pause, warned := time.Now(), s3FirstPause, false
	for try := 1; ; try++ {
		api, err := c.connect(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", c.Path(""), err)
		}
		if err = request(api); err == nil || status(err)/100 == 4 || status(err) == http.StatusServiceUnavailable {
			c.answered.Store(true)
		}
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case try < s3FirstTries && c.followRegion(api, err):
			continue
		case !mayPass(err), (!c.answered.Load() || refusedLogin(err)) && try >= s3FirstTries, time.Since(start) > s3Patience:
			return fmt.Errorf("%s %s: %w", verb, c.Path(name), s3Error{err, c.server()})
		case !warned && time.Since(start) > 2*time.Second:
			slog.Warn("waiting for the object store", "path", c.Path(name), "error", s3Error{err, c.server()}.Error())
			warned = true
		}
		if err := sleep.For(ctx, pause/2+rand.N(pause)); err != nil {
			return err
		}
		pause = min(2*pause, s3MaxPause)
	}
}

// followRegion moves to the region that a refusal names as the bucket's.
func (c *s3Client) followRegion(api *s3.Client, err error) bool {
	response, ok := errors.AsType[*awshttp.ResponseError](err)
	if !ok || status(err) != http.StatusMovedPermanently && status(err) != http.StatusBadRequest {
		return false
	}
	region := response.Response.Header.Get("X-Amz-Bucket-Region")
	if region == "" || region == api.Options().Region {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.api = s3.New(api.Options(), func(o *s3.Options) { o.Region = region })
	return true
}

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
			"and to get, put and delete objects", e.server, code)
	}
	return fmt.Sprintf("%s answered %d %s: %s", e.server, status(e.cause), api.ErrorCode(), api.ErrorMessage())
}
