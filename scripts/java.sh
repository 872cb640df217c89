#!/usr/bin/env bash
# Builds and checks the Java libraries. It needs Maven and a JDK of version 17 or later.
#
#   scripts/java.sh DIR [STEP...]
#
# DIR is a directory outside the checkout, and may be used again. With no step named, all but `jars` run.
# Every step compiles with all warnings as errors. What is built is also installed in Maven's local repository.
#
#   lint      runs Checkstyle on the libraries, the example, the benchmark's programs and all their tests
#   jars      builds the three jars and their POMs in DIR/dist
#   package   does the same, but runs the unit tests first
#   virtual   runs the client's unit tests again on Java 21 or later, for virtual threads; micromamba installs it if it is missing
#   bench     builds the benchmark's programs on those jars, in DIR/bench
#   example   builds and tests a copy of the example on those jars, in DIR/example
#   test      runs the shared scenarios, the READMEs' examples, and the example through a killed leader; the last needs PostgreSQL
set -euo pipefail

if [ $# -lt 1 ]; then
	echo "usage: $0 DIR [lint|jars|package|virtual|bench|example|test]..." >&2
	exit 2
fi
mkdir -p "$1"
dir=$(cd "$1" && pwd)
shift
[ $# -gt 0 ] || set -- lint package virtual bench example test
cd "$(dirname "$0")/.."

# The runs are too short for the optimising compiler to pay.
export MAVEN_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC ${MAVEN_OPTS-}"

# maven prints Maven's log only if it fails.
maven() {
	if ! mvn --batch-mode --no-transfer-progress -Dmaven.compiler.failOnWarning "$@" >"$dir/maven.log" 2>&1; then
		cat "$dir/maven.log" >&2
		return 1
	fi
}

# copy_project puts a clean copy of a Maven project in DIR.
copy_project() {
	rm -rf "${dir:?}/$2"
	mkdir "$dir/$2"
	cp -R "$1/pom.xml" "$1/src" "$dir/$2"
}

build() {
	rm -rf "$dir/dist" client/java/*/target
	maven --file client/java "$@" install
	mkdir "$dir/dist"
	local jar version
	for jar in client/java/ticketd-*/target/*.jar; do
		version=$(basename "${jar##*-}" .jar)
		cp "$jar" "$dir/dist"
		cp "${jar%/target/*}/pom.xml" "$dir/dist/$(basename "$jar" .jar).pom"
	done
	cp client/java/pom.xml "$dir/dist/ticketd-parent-$version.pom"
}

step_lint() {
	maven --file client/java --non-recursive checkstyle:check
}

step_jars() {
	build -Dmaven.test.skip
}

step_package() {
	build
}

step_virtual() {
	local java
	java=$(compgen -G '/usr/lib/jvm/*-2[1-9]-*/bin/java' | tail -n 1) || java=$dir/jdk/bin/java
	[ -x "$java" ] || micromamba create --quiet --yes --prefix "$dir/jdk" --channel conda-forge openjdk=25 >/dev/null
	maven --file client/java/ticketd-client -Djvm="$java" test
}

step_bench() {
	copy_project bench/java bench
	maven --file "$dir/bench" compile dependency:copy-dependencies
}

step_example() {
	copy_project client/java/example example
	maven --file "$dir/example" -DargLine=-XX:TieredStopAtLevel=1 package
}

step_test() {
	javac -encoding UTF-8 -classpath "$dir/dist/*" -d "$dir/driver" client/java/ticketd-client/src/test/java/io/github/ticketd/Driver.java
	go test ./e2e -count=1 -parallel 4 -run TestJava -java "$dir"
}

for step; do
	"step_$step"
done
