# docker build -t weir .
ARG GO_IMAGE=golang:1.26

FROM --platform=$BUILDPLATFORM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /image/usr/local/bin/weir ./cmd/weir
RUN mkdir -p /image/etc/ssl/certs /image/tmp /work \
	&& cp /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ \
	&& echo 'weir:x:65532:65532::/work:/sbin/nologin' >/image/etc/passwd \
	&& echo 'weir:x:65532:' >/image/etc/group \
	&& chmod 1777 /image/tmp

# The time zones are inside the binary.
FROM scratch
COPY --from=build /image /
COPY --from=build --chown=65532:65532 /work /work
ENV PATH=/usr/local/bin HOME=/work
USER 65532:65532
WORKDIR /work
ENTRYPOINT ["weir"]
CMD ["--help"]
