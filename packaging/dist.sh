#!/bin/sh
# Builds the release files in dist/, and their checksums. $PRODUCTS limits it to some of these:
#
#   binary   an archive with a static binary, for each of $PLATFORMS
#   deb      a Debian package for each Linux one of them; needs dpkg-deb
#   chart    the Helm chart; needs helm
#   wheel    the Python client; needs python3 with pip
#   npm      the TypeScript client; needs npm
#   jars     the Java libraries and their POMs; needs mvn
set -eu
umask 022
cd "$(dirname "$0")/.."

. packaging/version.sh
# To dpkg, 1.2.3~rc1 comes before 1.2.3, and 1.2.3+4.gabcdef (four commits on) after it.
deb_version=$(echo "$version" | sed -E 's/-([0-9]+)-g([0-9a-f]+)/+\1.g\2/; s/-dirty$/+dirty/; s/-/~/; s/-/./g')

products=${PRODUCTS:-binary deb chart wheel npm jars}
platforms=${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}

# A release that silently lacks a product is worse than none, so look for every tool first.
for product in $products; do
	case $product in
	binary) tool=go ;;
	deb) tool=dpkg-deb ;;
	chart) tool=helm ;;
	wheel) tool=python3 ;;
	npm) tool=npm ;;
	jars) tool=mvn ;;
	*)
		echo "PRODUCTS has '$product'; it takes binary, deb, chart, wheel, npm and jars" >&2
		exit 2
		;;
	esac
	if ! command -v "$tool" >/dev/null; then
		echo "the product '$product' needs $tool; install it, or name the others in PRODUCTS" >&2
		exit 2
	fi
done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/dist"

# deb ARCH BINARY
deb() {
	root=$work/deb-$1
	put() { mkdir -p "$(dirname "$root/$3")" && install -m "$1" "$2" "$root/$3"; }
	put 755 "$2" usr/bin/ticketd
	put 644 packaging/ticketd.service lib/systemd/system/ticketd.service
	put 644 packaging/ticketd-feeder.service lib/systemd/system/ticketd-feeder.service
	put 644 packaging/ticketd.env etc/ticketd/ticketd.env
	put 644 "$work/bash" usr/share/bash-completion/completions/ticketd
	put 644 "$work/zsh" usr/share/zsh/vendor-completions/_ticketd
	put 644 "$work/fish" usr/share/fish/vendor_completions.d/ticketd.fish
	# The manual, and the pages and files that it sends an operator to.
	for doc in README* LICENSE* CHANGELOG.md docs/*.* client/*/README.md bench/*.md jepsen/README.md \
		packaging/*alerts.yml packaging/dashboard.json packaging/chart/values.yaml; do
		if [ -f "$doc" ]; then put 644 "$doc" "usr/share/doc/ticketd/$doc"; fi
	done
	size=$(du -sk "$root" | cut -f1)
	for script in postinst prerm postrm; do put 755 "packaging/deb/$script" "DEBIAN/$script"; done
	echo /etc/ticketd/ticketd.env >"$root/DEBIAN/conffiles"
	sed "s/@VERSION@/$deb_version/; s/@ARCH@/$1/; s/@SIZE@/$size/" packaging/deb/control >"$root/DEBIAN/control"
	dpkg-deb --root-owner-group -Zgzip --build "$root" "$work/dist/ticketd_${deb_version}_$1.deb" >/dev/null
}

export CGO_ENABLED=0

# compile PLATFORM sets $os, $arch and $binary, and builds that binary unless it is there.
compile() {
	os=${1%/*} arch=${1#*/}
	binary=$work/$os-$arch/ticketd
	[ -f "$binary" ] || GOOS=$os GOARCH=$arch go build -trimpath -o "$binary" \
		-ldflags "-s -w -X github.com/ticketd/ticketd/internal/version.release=v$version" ./cmd/ticketd
}

build_binary() {
	for platform in $platforms; do
		compile "$platform"
		tar --owner=0 --group=0 -czf "$work/dist/ticketd_${version}_${os}_$arch.tar.gz" -C "$work/$os-$arch" ticketd
	done
}

build_deb() {
	compile "$(go env GOHOSTOS)/$(go env GOHOSTARCH)"
	for shell in bash zsh fish; do
		"$binary" completion $shell >"$work/$shell"
	done
	for platform in $platforms; do
		if [ "${platform%/*}" = linux ]; then
			compile "$platform"
			deb "$arch" "$binary"
		fi
	done
}

# Helm and npm would both call their file ticketd-VERSION.tgz.
build_chart() {
	cp -RL packaging/chart "$work/chart"
	helm package "$work/chart" --version "$version" --app-version "v$version" --destination "$work" >/dev/null
	mv "$work/ticketd-$version.tgz" "$work/dist/ticketd-chart-$version.tgz"
}

build_wheel() {
	python3 -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$work/dist" client/python/
}

# It works on a copy, so that no stale file of an earlier build is packed.
build_npm() (
	cd client/typescript
	mkdir "$work/npm"
	cp -R .npmrc README.md package.json package-lock.json tsconfig.json src "$work/npm"
	cd "$work/npm"
	npm ci --no-audit --no-fund --loglevel error >/dev/null
	npm pack --loglevel error --pack-destination "$work/dist" >/dev/null
)

build_jars() {
	scripts/java.sh "$work/java" jars
	cp "$work"/java/dist/* "$work/dist"
}

for product in $products; do
	echo "building $product"
	"build_$product"
done

(cd "$work/dist" && if command -v sha256sum >/dev/null; then sha256sum ticketd*; else shasum -a 256 ticketd*; fi >SHA256SUMS)
rm -rf dist
mv "$work/dist" dist
ls dist
