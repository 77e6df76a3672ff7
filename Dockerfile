FROM --platform=${BUILDPLATFORM:-linux} golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/dimload ./cmd/dimload

FROM alpine:3.22
# The state folder is open to all, as /tmp is, since the image may be run under any user id.
RUN addgroup -S -g 10001 dimload \
    && adduser -S -H -u 10001 -G dimload dimload \
    && install -d -m 1777 /var/lib/dimload
COPY --from=build /out/dimload /usr/local/bin/dimload
USER 10001:10001
# Mount dimload.yaml here. The token and the caches are kept apart, so it may be read-only.
WORKDIR /etc/dimload
ENV DIMLOAD_TOKEN_FILE=/var/lib/dimload/token \
    DIMLOAD_CACHE_DIR=/var/lib/dimload/cache
VOLUME /var/lib/dimload
EXPOSE 8080
# Only `serve` is probed. Any other command is healthy for as long as it runs.
HEALTHCHECK CMD tr '\0' '\n' </proc/1/cmdline | grep -qx serve || exit 0; \
    wget -q -Y off -O /dev/null http://127.0.0.1:8080/healthz
ENTRYPOINT ["dimload"]
CMD ["serve", "--listen", "0.0.0.0:8080"]
