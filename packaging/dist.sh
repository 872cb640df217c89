#!/bin/sh
# Builds the release files in dist/: an archive with a static binary for each
# platform, a .deb for each Linux one, and their checksums.
set -eu
umask 022
cd "$(dirname "$0")/.."

. packaging/version.sh
# To dpkg, 1.2.3~rc1 comes before 1.2.3, and 1.2.3+4.gabcdef (four commits on) after it.
deb_version=$(echo "$version" | sed -E 's/-([0-9]+)-g([0-9a-f]+)/+\1.g\2/; s/-dirty$/+dirty/; s/-/~/; s/-/./g')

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
	put 644 packaging/alerts.yml usr/share/doc/ticketd/packaging/alerts.yml
	put 644 packaging/feeder_alerts.yml usr/share/doc/ticketd/packaging/feeder_alerts.yml
	put 644 "$work/bash" usr/share/bash-completion/completions/ticketd
	put 644 "$work/zsh" usr/share/zsh/vendor-completions/_ticketd
	put 644 "$work/fish" usr/share/fish/vendor_completions.d/ticketd.fish
	for doc in README* LICENSE* docs/*.*; do
		if [ -f "$doc" ]; then put 644 "$doc" "usr/share/doc/ticketd/$doc"; fi
	done
	size=$(du -sk "$root" | cut -f1)
	for script in postinst prerm postrm; do put 755 "packaging/deb/$script" "DEBIAN/$script"; done
	echo /etc/ticketd/ticketd.env >"$root/DEBIAN/conffiles"
	sed "s/@VERSION@/$deb_version/; s/@ARCH@/$1/; s/@SIZE@/$size/" packaging/deb/control >"$root/DEBIAN/control"
	dpkg-deb --root-owner-group -Zgzip --build "$root" "$work/dist/ticketd_${deb_version}_$1.deb" >/dev/null
}

export CGO_ENABLED=0
for shell in bash zsh fish; do
	GOOS='' GOARCH='' go run -trimpath ./cmd/ticketd completion $shell >"$work/$shell"
done

for platform in ${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}; do
	os=${platform%/*} arch=${platform#*/}
	echo "building v$version for $platform"
	mkdir "$work/$os-$arch"
	binary=$work/$os-$arch/ticketd
	GOOS=$os GOARCH=$arch go build -trimpath -o "$binary" \
		-ldflags "-s -w -X github.com/ticketd/ticketd/internal/version.release=v$version" ./cmd/ticketd
	tar --owner=0 --group=0 -czf "$work/dist/ticketd_${version}_${os}_$arch.tar.gz" -C "$work/$os-$arch" ticketd
	if [ "$os" != linux ]; then
		continue
	elif command -v dpkg-deb >/dev/null; then
		deb "$arch" "$binary"
	else
		echo "no .deb for $arch: dpkg-deb is not installed" >&2
	fi
done

(cd "$work/dist" && if command -v sha256sum >/dev/null; then sha256sum ticketd_*; else shasum -a 256 ticketd_*; fi >SHA256SUMS)
rm -rf dist
mv "$work/dist" dist
ls dist
