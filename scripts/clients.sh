#!/usr/bin/env bash
# Builds and checks the Python and TypeScript clients. It needs Node.js with npm, and micromamba,
# which installs the oldest Python that the client supports and its tools.
#
#   scripts/clients.sh DIR [STEP...]
#
# DIR is a directory outside the checkout, and may be used again. With no step named, all run.
#
#   tools     installs Python's tools in DIR/python, and npm's in client/typescript/node_modules
#   lint      checks all Python, TypeScript and JavaScript, and a client made from openapi.json
#   package   builds the wheel and the npm package in DIR/dist, and installs them in DIR/app
#   test      runs the scenarios, each client's own tests, a Django application and the READMEs' examples in DIR/app
set -euo pipefail

if [ $# -lt 1 ]; then
	echo "usage: $0 DIR [tools|lint|package|test]..." >&2
	exit 2
fi
mkdir -p "$1"
dir=$(cd "$1" && pwd)
shift
[ $# -gt 0 ] || set -- tools lint package test
cd "$(dirname "$0")/.."
export PATH="$dir/python/bin:$PWD/client/typescript/node_modules/.bin:$PATH"
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
export RUFF_NO_CACHE=true npm_config_audit=false npm_config_fund=false npm_config_loglevel=error

step_tools() {
	npm ci --prefix client/typescript >/dev/null &
	local npm=$!
	# redis-py is for the benchmark.
	[ -x "$dir/python/bin/mypy" ] ||
		micromamba create --quiet --yes --prefix "$dir/python" --channel conda-forge \
			python=3.10 pip flit-core 'ruff=0.16' 'mypy=1.20' redis-py >/dev/null
	# The last Django for this Python. scripts/client-recipes.sh tests the current one.
	"$dir/python/bin/pip" install --quiet 'django==5.2.*' 'django-stubs==5.2.*'
	wait "$npm"
}

step_lint() {
	git ls-files -z '*.py' | xargs -0 ruff check --quiet
	ruff format --quiet --diff client/python
	(cd client/python && mypy --cache-dir "$dir/mypy")
	git ls-files -z '*.ts' '*.js' '*.mjs' '*.cjs' | xargs -0 eslint --config client/typescript/eslint.config.js
	openapi-typescript server/internal/httpapi/openapi.json --output client/typescript/test/openapi/schema.d.ts >/dev/null
	tsc --project client/typescript/test/openapi
	tsc --project server/internal/statuspage
}

step_package() {
	rm -rf "$dir/dist" "$dir/app" client/typescript/dist
	mkdir "$dir/dist" "$dir/app"
	pip wheel --quiet --no-index --no-build-isolation --wheel-dir "$dir/dist" client/python/
	(cd client/typescript && npm pack --pack-destination "$dir/dist" >/dev/null) # this runs tsc
	# With no registry to ask, a run-time dependency would fail here.
	python -m venv --without-pip "$dir/app/venv"
	pip --python "$dir/app/venv/bin/python" install --quiet --no-index "$dir"/dist/*.whl
	python -m venv --without-pip --system-site-packages "$dir/app/django"
	pip --python "$dir/app/django/bin/python" install --quiet --no-index "$dir"/dist/*.whl
	npm install --offline --prefix "$dir/app" "$dir"/dist/*.tgz >/dev/null
}

step_test() {
	go test ./e2e -count=1 -parallel 4 -run 'TestClientScenarios|TestInstalledClients' -clients "$dir/app"
}

for step; do
	"step_$step"
done
