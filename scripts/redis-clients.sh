#!/bin/sh
# Installs redis-py, ioredis and node-redis in DIR, for the tests and the benchmark of Sentinel.
# It needs micromamba and npm.
#
#   scripts/redis-clients.sh /tmp/redis-clients
#   cd bench && REDIS_CLIENTS=/tmp/redis-clients go test -run Redis .
set -eu

if [ $# -ne 1 ]; then
	echo "usage: $0 DIR" >&2
	exit 2
fi
micromamba create --quiet --yes --prefix "$1" --channel conda-forge 'redis-py=7.4' >/dev/null
npm install --silent --no-audit --no-fund --prefix "$1" ioredis@6.2 redis@6.4
