# Sourced at the root of the repository. It sets $version from $VERSION, or else from git.
if [ -z "${VERSION:-}" ]; then
	VERSION=$(git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null) ||
		VERSION=v0.0.0-$(TZ=UTC git log -1 --date=format-local:%Y%m%d%H%M%S --format=%cd-%h) ||
		{ echo "this is no git checkout, so name the version, as in VERSION=v1.2.3" >&2; exit 2; }
fi
version=${VERSION#v}
case $version in
[!0-9]* | *[!0-9A-Za-z.+-]* | '')
	echo "VERSION is '$VERSION'; write it as v1.2.3 or v1.2.3-rc1" >&2
	exit 2
	;;
esac
