export CGO_ENABLED := 0

# Narrow a test run with, say: make test-integration PKGS=./sink/... ARGS='-run Replay'
PKGS ?= ./...

python := $(or $(WEIR_CACHE),$(HOME)/.cache/weir)/python/bin
python_files = $(shell git ls-files --cached --others --exclude-standard '*.py')

# The packages that import a means of synchronization.
concurrent = $(shell go list -f '{{.ImportPath}} {{join .Imports " "}} ' $(PKGS) | \
	grep -E '[ /]sync[ /]' | cut -d ' ' -f 1)

# The systems that make dist builds for. Narrow it with, say: make dist PLATFORMS=linux/amd64
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

.PHONY: build dist test test-race test-integration test-long chaos lint lint-go lint-python bench strain soak

build:
	go build -o bin/weir ./cmd/weir

dist:
	.ci/dist $(PLATFORMS)

test:
	go test $(ARGS) $(PKGS)

# By default the detector sleeps a second at every exit, and the scripts run weir hundreds of times.
test-race:
	CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 go test -race -short -timeout 20m $(ARGS) $(concurrent)

# -count=1, because Go's test cache knows nothing of the servers. -short only thins
# the sweeps of faults in memory, which make test runs whole.
test-integration:
	.ci/install system mysql pgbouncer kafka oldkafka registry debezium python spark delta deltars kubernetes promtool s3
	go run ./internal/testkit/testserver/withservers go test -tags integration -short -count=1 -timeout 30m $(ARGS) $(PKGS)

# The runs that are too long for CI. Their files have the tag long, and their names start with TestLong.
test-long:
	.ci/install system mysql kafka python spark delta deltars s3
	go run ./internal/testkit/testserver/withservers go test -tags integration,long -run '^TestLong' -count=1 -timeout 60m $(ARGS) $(PKGS)

# One short round, or with ARGS='-faults 1000' as many as that takes.
chaos:
	.ci/install system kafka python deltars s3 $(if $(filter -spark,$(ARGS)),spark delta s3a)
	go run ./internal/testkit/chaos $(ARGS)

lint: lint-go lint-python

lint-go:
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	go vet $(PKGS)
	go vet -tags integration,long $(PKGS)
	.ci/lint $(PKGS)

# mypy takes one folder at a time, since scripts in different folders share names.
lint-python:
	.ci/install python
	$(python)/ruff check $(python_files)
	for folder in $(sort $(dir $(python_files))); do $(python)/mypy $$folder*.py || exit 1; done

bench: build
	.ci/install system kafka python spark delta deltars
	go run ./benchmarks -weir bin/weir $(ARGS)

strain: build
	.ci/install system kafka deltars s3
	go run ./benchmarks/strain -weir bin/weir $(ARGS)

soak: build
	.ci/install system kafka deltars
	go run ./benchmarks/strain -weir bin/weir -soak 20m $(ARGS)
