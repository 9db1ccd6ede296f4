//go:build linux

package main

import (
	"bufio"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/weir/weir/internal/testkit/testserver"
)

//go:embed spark.py
var sparkScript string

// sparkPatience allows for a session that starts on a busy machine.
const sparkPatience = 4 * patience

// A spark is one Spark session with Delta Lake, which all rounds share.
type spark struct {
	// turn is held for a series of statements.
	turn    sync.Mutex
	cmd     *exec.Cmd
	input   io.WriteCloser
	replies *bufio.Reader
	log     string
}

// startSpark returns at once. The first statement waits for the session.
func (s *site) startSpark(ctx context.Context) (*spark, error) {
	endpoint, key, secret := s.s3()
	conf, err := testserver.DeltaOnS3Settings(endpoint, key, secret)
	if err != nil {
		return nil, err
	}
	scratch := filepath.Join(s.dir, "spark")
	if err := os.Mkdir(scratch, 0o700); err != nil {
		return nil, err
	}
	conf = append(conf, "spark.databricks.delta.retentionDurationCheck.enabled=false", "spark.sql.codegen.wholeStage=false")
	cmd, err := testserver.SparkCommand(ctx, scratch, conf, sparkScript)
	if err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(scratch, "spark.log"))
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	cmd.Dir, cmd.Stderr = scratch, log
	input, noInput := cmd.StdinPipe()
	output, noOutput := cmd.StdoutPipe()
	if err := errors.Join(noInput, noOutput); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &spark{cmd: cmd, input: input, replies: bufio.NewReader(output), log: log.Name()}, nil
}

// sql runs a statement, and returns its rows as a reader's lines. A statement that
// hangs, or whose context ends, takes the session with it.
func (s *spark) sql(ctx context.Context, statement string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, sparkPatience, fmt.Errorf("no answer in %s", sparkPatience))
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = s.cmd.Process.Kill() })()
	err := json.NewEncoder(s.input).Encode(statement)
	for err == nil {
		var line string
		line, err = s.replies.ReadString('\n')
		text, isReply := strings.CutPrefix(line, "reply ")
		if err != nil || !isReply {
			continue
		}
		var reply struct{ Rows, Error string }
		if err = json.Unmarshal([]byte(text), &reply); err != nil {
			break
		}
		if reply.Error == "" {
			return reply.Rows, nil
		}
		err = errors.New(reply.Error)
	}
	return "", fmt.Errorf("in Spark, %s: %w", statement, errors.Join(err, context.Cause(ctx)))
}

func (s *spark) close() {
	_ = s.input.Close()
	_ = s.cmd.Process.Kill() // the JVM ends with it
	_ = s.cmd.Wait()
}
