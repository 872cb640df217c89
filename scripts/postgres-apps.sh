#!/bin/sh
# Installs Django, Hibernate and Prisma in DIR, and builds the applications in jepsen/postgres/testdata/apps
# there. It needs Python 3.10, a JDK 17 with Maven, and Node.js 20.19, or later ones. `make postgres-apps` runs it.
set -eu

if [ $# != 1 ]; then
	echo "usage: $0 DIR" >&2
	exit 2
fi
mkdir -p "$1"
cp -R "$(dirname "$0")"/../jepsen/postgres/testdata/apps/* "$1"
cd "$1"

[ -x django/venv/bin/python ] || python3 -m venv django/venv
django/venv/bin/pip install --quiet --disable-pip-version-check 'django==5.2.*' 'psycopg[binary]==3.*'

mvn --quiet --batch-mode --file hibernate/pom.xml -DoutputDirectory="$PWD/hibernate/lib" \
	org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
javac -Xlint:all,-classfile,-path -Werror -classpath 'hibernate/lib/*' -d hibernate hibernate/App.java

# With a driver adapter, only migrations need an engine from outside npm. None is run, so none is downloaded.
cd prisma
export CHECKPOINT_DISABLE=1 PRISMA_SCHEMA_ENGINE_BINARY=/usr/bin/false
npm install --silent --no-audit --no-fund --ignore-scripts --prefix . prisma@7 @prisma/client@7 @prisma/adapter-pg@7
node_modules/.bin/prisma generate --schema schema.prisma --no-hints >/dev/null
