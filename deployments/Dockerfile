# Build from the repository's root:
#   docker build -f deployments/Dockerfile -t fetchpoint .
#   docker build -f deployments/Dockerfile -t fetchpoint:chromium --target chromium .
# The tags take the latest patch release.
ARG GO_IMAGE=golang:1.26-bookworm
ARG SMALL_IMAGE=scratch
ARG CHROMIUM_IMAGE=debian:12-slim

FROM --platform=$BUILDPLATFORM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -o /out/usr/local/bin/ \
      -ldflags "-s -w -X github.com/fetchpoint/fetchpoint/internal/base/version.stamped=$VERSION" ./cmd/seeder ./cmd/worker \
 && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /out/etc/ssl/certs/ca-certificates.crt \
 && install -d -m 1777 /out/tmp

FROM ${CHROMIUM_IMAGE} AS chromium
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates chromium fonts-liberation \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 65532 --home-dir /tmp fetchpoint
COPY --from=build /out/usr/local/bin/ /usr/local/bin/
ENV HOME=/tmp FETCHPOINT_METRICS=9420
USER 65532:65532
HEALTHCHECK CMD ["worker", "health"]
CMD ["worker"]

FROM ${SMALL_IMAGE} AS small
COPY --from=build /out/ /
ENV PATH=/usr/local/bin:/usr/bin:/bin HOME=/tmp FETCHPOINT_METRICS=9420
USER 65532:65532
HEALTHCHECK CMD ["worker", "health"]
CMD ["worker"]
