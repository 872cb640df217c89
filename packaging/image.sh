#!/bin/sh
# Builds the container image. See image.mk for the settings.
set -eu
umask 022
cd "$(dirname "$0")/.."
. packaging/version.sh

arch=${ARCH:-$(go env GOARCH)}
context=$(mktemp -d)
trap 'rm -rf "$context"' EXIT
mkdir -p "$context/root/usr/bin" "$context/root/etc/ssl/certs" "$context/state/ticketd"

install -m 644 "$CA_BUNDLE" "$context/root/etc/ssl/certs/ca-certificates.crt" ||
	{ echo "name a PEM file of the authorities that the image should trust: make image CA_BUNDLE=FILE" >&2; exit 2; }
CGO_ENABLED=0 GOOS=linux GOARCH=$arch go build -trimpath -o "$context/root/usr/bin/ticketd" \
	-ldflags "-s -w -X github.com/ticketd/ticketd/internal/version.release=v$version" ./cmd/ticketd

image=${IMAGE:-ticketd:$(echo "$version" | tr + _)}
$BUILDER --platform "linux/$arch" --file Dockerfile --tag "$image" "$context"
echo "built $image"
