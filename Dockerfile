FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/dimload ./cmd/dimload

FROM alpine:3.22
RUN addgroup -S -g 10001 dimload \
    && adduser -S -H -u 10001 -G dimload dimload \
    && install -d -o dimload -g dimload -m 700 /etc/dimload/.dimload
COPY --from=build /out/dimload /usr/local/bin/dimload
USER 10001:10001
# Mount dimload.yaml here. The token and caches are kept beside it, in .dimload.
WORKDIR /etc/dimload
VOLUME /etc/dimload/.dimload
EXPOSE 8080
HEALTHCHECK CMD ["wget", "-q", "-O", "/dev/null", "http://127.0.0.1:8080/healthz"]
ENTRYPOINT ["dimload"]
CMD ["serve", "--listen", "0.0.0.0:8080"]
