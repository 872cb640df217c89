#!/bin/sh
# Installs PostgreSQL for the tests, or runs one empty server on loopback until it gets SIGINT or SIGTERM.
# micromamba installs each version in DIR/VERSION, unless it is there.
#
# The feeder's tests start servers of their own, from the directories in TEST_POSTGRES:
#
#   TEST_POSTGRES=$(scripts/postgres-server.sh /tmp/postgres install) go test ./internal/pgfeed
#
# Any other test can use a running one, at postgres://postgres:ticketd-test@127.0.0.1:9750/postgres:
#
#   scripts/postgres-server.sh /tmp/postgres 9750 &
set -eu

oldest=10 # the first whose ALTER SEQUENCE is transactional
newest=18

if [ $# -lt 1 ] || [ $# -gt 2 ]; then
	echo "usage: $0 DIR [PORT]    serve version $newest, by default on port 9750" >&2
	echo "       $0 DIR install   install versions $oldest and $newest, and print the value for TEST_POSTGRES" >&2
	exit 2
fi
mkdir -p "$1"
dir=$(cd "$1" && pwd)
port=${2:-9750}

install() {
	if [ -x "$dir/$1/bin/postgres" ]; then
		return
	fi
	if ! command -v micromamba >/dev/null; then
		echo "$0: install micromamba, or put PostgreSQL's programs in $dir/$1/bin" >&2
		exit 1
	fi
	micromamba create --quiet --yes --prefix "$dir/$1" --channel conda-forge "postgresql=$1" >/dev/null
}

install $newest
if [ "$port" = install ]; then
	install $oldest
	echo "$dir/$oldest/bin:$dir/$newest/bin"
	exit
fi

data=$(mktemp -d)
trap 'rm -rf "$data"' EXIT
cd "$data"
echo ticketd-test >password
as=env
if [ "$(id -u)" = 0 ]; then # PostgreSQL refuses root; DIR must be open to the user nobody
	chown -R 65534:65534 .
	as="setpriv --reuid 65534 --regid 65534 --clear-groups"
fi
$as "$dir/$newest/bin/initdb" -D data -U postgres -A scram-sha-256 --pwfile password -E UTF8 --no-locale --no-sync >/dev/null
$as "$dir/$newest/bin/postgres" -D data -h 127.0.0.1 -p "$port" -k '' -c fsync=off &
server=$!
trap 'kill -INT "$server"; wait "$server"; exit' INT TERM
wait "$server"
