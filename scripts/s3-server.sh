#!/bin/sh
# Runs an S3 server for the tests, MinIO, on loopback, until it gets SIGINT or SIGTERM.
# It starts empty. Unless DIR/bin/minio exists, micromamba first installs it there.
#
#   scripts/s3-server.sh /tmp/minio &
#   TEST_S3_ENDPOINT=http://127.0.0.1:9700 go test ./internal/objectstore
set -eu

if [ $# -lt 1 ] || [ $# -gt 2 ]; then
	echo "usage: $0 DIR [PORT]    serve, by default on port 9700" >&2
	echo "       $0 DIR install   only install" >&2
	exit 2
fi
dir=$1
port=${2:-9700}

if [ ! -x "$dir/bin/minio" ]; then
	if ! command -v micromamba >/dev/null; then
		echo "$0: install micromamba, or put MinIO's server at $dir/bin/minio" >&2
		exit 1
	fi
	micromamba create --quiet --yes --prefix "$dir" --channel conda-forge minio-server >/dev/null
fi
[ "$port" != install ] || exit 0

data=$(mktemp -d)
trap 'rm -rf "$data"' EXIT
# internal/objectstore/objectstoretest has the same credentials.
MINIO_ROOT_USER=ticketd-test MINIO_ROOT_PASSWORD=ticketd-test-secret \
	MINIO_UPDATE=off MINIO_CALLHOME_ENABLE=off MINIO_BROWSER=off \
	"$dir/bin/minio" server --quiet --address "127.0.0.1:$port" --certs-dir "$data/certs" "$data/objects" &
server=$!
trap 'kill "$server"; wait "$server"; exit' INT TERM
wait "$server"
