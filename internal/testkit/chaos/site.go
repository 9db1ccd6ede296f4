//go:build linux

package main

import (
	"context"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"sync"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/testkit/testserver"
)

// The places where records and outputs are kept. The first four are servers.
const (
	kafka    = "Kafka"
	postgres = "PostgreSQL"
	mariadb  = "MariaDB"
	store    = "S3"
	sqlite   = "SQLite"
	local    = "disk"
)

const bucket = "chaos"

type server interface {
	Kill()
	Stop()
	Pause() (resume func())
	Restart() error
	Log() string
	Close()
}

// A broker is a cluster of one, so that each of its faults is a full outage.
type broker struct{ *testserver.Kafka }

func (b broker) Kill()          { b.Kafka.Kill(0) }
func (b broker) Stop()          { b.Kafka.Stop(0) }
func (b broker) Pause() func()  { return b.Kafka.Pause(0) }
func (b broker) Restart() error { return b.Kafka.Restart(0) }
func (b broker) Log() string    { return b.Kafka.Log(0) }

// A host is a server, its address, and the disk of one that holds outputs.
type host struct {
	server
	url  string
	disk disk
	// spared is held by a fault, or by a client that could not get over one.
	spared sync.Mutex
}

// A site is what the rounds share.
type site struct {
	weir, dir string
	remove    func()
	hosts     map[string]*host
	// cluster is nil until the first round of stops.
	cluster *testserver.UncleanKafka
	// spark is nil unless Spark takes part.
	spark *spark
}

func startSite(ctx context.Context, weir string) (*site, error) {
	s := &site{hosts: map[string]*host{kafka: {}}}
	var err error
	if s.weir, err = filepath.Abs(weir); err != nil {
		return nil, err
	}
	if s.dir, s.remove, err = testserver.TempDir("chaos"); err != nil {
		return nil, err
	}
	// PostgreSQL may run as another user.
	if err := os.Chmod(s.dir, 0o711); err != nil {
		return nil, err
	}
	var starts errgroup.Group
	for name, start := range map[string]func(disk string) (*testserver.Server, error){
		postgres: func(disk string) (*testserver.Server, error) { return testserver.StartPostgresOn(disk) },
		mariadb:  func(disk string) (*testserver.Server, error) { return testserver.StartMariaDBOn(disk) },
		store:    testserver.StartS3,
	} {
		h := &host{}
		if h.disk, err = mountDisk(filepath.Join(s.dir, name)); err != nil {
			return nil, err
		}
		s.hosts[name] = h
		starts.Go(func() error {
			started, err := start(string(h.disk))
			if err == nil {
				h.server, h.url = started, started.URL
			}
			return err
		})
	}
	k, err := testserver.StartKafka(testserver.KafkaConfig{Properties: map[string]string{
		// A killed broker may register again, and a dead worker is replaced, this soon.
		"broker.heartbeat.interval.ms": "500",
		"broker.session.timeout.ms":    "3000",
		"group.min.session.timeout.ms": "1000",
	}})
	if err == nil {
		s.hosts[kafka] = &host{server: broker{k}, url: k.Brokers[0]}
	}
	if err = errors.Join(err, starts.Wait()); err == nil {
		err = s.createBucket(ctx)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// s3 returns the object store's endpoint and keys.
func (s *site) s3() (endpoint, key, secret string) {
	u, _ := url.Parse(s.hosts[store].url) // testserver wrote it
	secret, _ = u.User.Password()
	return "http://" + u.Host, u.User.Username(), secret
}

func (s *site) createBucket(ctx context.Context) error {
	// Jobs and readers inherit this.
	if err := os.Setenv("AWS_EC2_METADATA_DISABLED", "true"); err != nil {
		return err
	}
	_, err := s.s3Client().CreateBucket(ctx, &s3.CreateBucketInput{Bucket: new(bucket)})
	return err
}

func (s *site) s3Client() *s3.Client {
	endpoint, key, secret := s.s3()
	return s3.New(s3.Options{
		BaseEndpoint: &endpoint, UsePathStyle: true, Region: "us-east-1", RetryMaxAttempts: 10,
		Credentials: credentials.NewStaticCredentialsProvider(key, secret, ""),
	})
}

func (s *site) close() {
	if s.spark != nil {
		s.spark.close()
	}
	if s.cluster != nil {
		s.cluster.Close()
	}
	for _, h := range s.hosts {
		if h.server != nil {
			h.Close()
		}
		if h.disk != "" {
			_ = h.disk.unmount() // it goes with the namespace anyway
		}
	}
	s.remove()
}
