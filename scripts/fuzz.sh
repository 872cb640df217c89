#!/bin/sh
# Runs every fuzz target in the repository whose name matches FUZZ, for FUZZTIME
# each. A failure does not stop the rest; go saves its input under testdata/fuzz.
set -eu
cd "$(dirname "$0")/.."

ran=0
failed=
for file in $(grep -rl --include='*_test.go' '^func Fuzz' . | sort); do
	dir=$(dirname "$file")
	for target in $(sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\)(.*/\1/p' "$file" | grep -E -- "${FUZZ:-.}"); do
		echo "== $dir $target"
		ran=$((ran + 1))
		# From its own directory, since a package may belong to a nested module.
		(cd "$dir" && go test -run '^$' -fuzz "^$target\$" -fuzztime "${FUZZTIME:-30s}" .) || failed="$failed $dir:$target"
	done
done

if [ "$ran" = 0 ]; then
	echo "no fuzz target matches '${FUZZ:-}'" >&2
	exit 2
elif [ -n "$failed" ]; then
	echo "failed:$failed" >&2
	exit 1
fi
echo "$ran fuzz targets passed"
