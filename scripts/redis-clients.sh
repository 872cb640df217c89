#!/bin/sh
# Installs the Redis libraries that the programs in bench/redisapps use, and lints or compiles those programs.
#
#   scripts/redis-clients.sh DIR        redis-py, ioredis and node-redis; needs micromamba and npm
#   scripts/redis-clients.sh DIR more   Jedis, Lettuce and Spring Data Redis; needs Maven, a JDK, and Debian's
#                                       php-cli, php-redis, php-predis and ruby-redis
#
# `make redis-clients` does both, and runs the tests.
set -eu

apps=$(dirname "$0")/../bench/redisapps
case "$#:${2-}" in
1:)
	[ -x "$1/bin/python" ] || micromamba create --quiet --yes --prefix "$1" --channel conda-forge 'redis-py=7.4' >/dev/null
	npm install --silent --no-audit --no-fund --prefix "$1" ioredis@6.2 redis@6.4
	;;
2:more)
	mkdir -p "$1/java"
	java=$(cd "$1/java" && pwd)
	mvn --quiet --batch-mode --file "$apps/java/pom.xml" -DoutputDirectory="$java" \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
	javac -Xlint:all,-classfile,-path -Werror -classpath "$java/*" -d "$java" "$apps"/java/*.java
	for program in "$apps"/*.php; do php -l "$program" >/dev/null; done
	ruby -wc "$apps/redis-rb.rb" >/dev/null
	;;
*)
	echo "usage: $0 DIR [more]" >&2
	exit 2
	;;
esac
