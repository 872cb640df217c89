#!/usr/bin/env bash
# Runs the recipes of docs/orms.md against PostgreSQL, with the current release of each library. It needs
# Node.js with npm, and micromamba.
#
#   scripts/client-recipes.sh DIR [STEP...]
#
# DIR is a directory outside the checkout, and may be used again. If you are root, it must be open to the user nobody.
# With no step named, all run.
#
#   tools     installs Python with Django and SQLAlchemy, Prisma and Drizzle
#   package   installs the clients beside them, and builds the recipes
#   test      installs PostgreSQL unless TEST_POSTGRES names it, and runs the recipes
set -euo pipefail

if [ $# -lt 1 ]; then
	echo "usage: $0 DIR [tools|package|test]..." >&2
	exit 2
fi
mkdir -p "$1"
dir=$(cd "$1" && pwd)
shift
[ $# -gt 0 ] || set -- tools package test
cd "$(dirname "$0")/.."
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
export npm_config_audit=false npm_config_fund=false npm_config_loglevel=error npm_config_update_notifier=false
# With a driver adapter, only Prisma's migrations need an engine from outside npm. None is run, so none is downloaded.
export CHECKPOINT_DISABLE=1 PRISMA_SCHEMA_ENGINE_BINARY=/usr/bin/false

step_tools() {
	[ -x "$dir/python/bin/pip" ] ||
		micromamba create --quiet --yes --prefix "$dir/python" --channel conda-forge python=3.13 pip >/dev/null
	"$dir/python/bin/pip" install --quiet --upgrade django sqlalchemy 'psycopg[binary]'
	npm install --ignore-scripts --prefix "$dir/node" prisma@7 @prisma/client@7 @prisma/adapter-pg@7 drizzle-orm pg >/dev/null
	[ -d client/typescript/node_modules ] || npm ci --prefix client/typescript >/dev/null
}

step_package() {
	"$dir/python/bin/pip" install --quiet --force-reinstall client/python/
	local package
	package=$(cd client/typescript && npm pack --silent --pack-destination "$dir")
	npm install --ignore-scripts --no-save --prefix "$dir/node" "$dir/$package" >/dev/null
	cp client/recipes/*.py "$dir"
	cp client/recipes/*.mjs client/recipes/schema.prisma "$dir/node"
	(cd "$dir/node" && node_modules/.bin/prisma generate --schema schema.prisma --no-hints >/dev/null)
	(cd client/recipes/gorm && go build -o "$dir/gorm" .)
}

step_test() {
	TEST_POSTGRES=${TEST_POSTGRES:-$(scripts/postgres-server.sh "$dir/postgres" install)} REQUIRE_TOOLS=1 \
		go test ./e2e -count=1 -v -run TestClientRecipes -client-recipes "$dir"
}

for step; do
	"step_$step"
done
