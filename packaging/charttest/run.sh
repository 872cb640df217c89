#!/bin/sh
# Runs the chart's tests. Programs that DIR/bin lacks are first installed there by micromamba.
#
#   run.sh DIR install   only Helm
#   run.sh DIR render    lint the chart, and test what it renders
#   run.sh DIR pods      build the image, and run the scenarios (root)
set -eu
[ $# = 2 ] || { echo "usage: $0 DIR install|render|pods" >&2; exit 2; }
mkdir -p "$1"
tools=$(cd "$1" && pwd)
cd "$(dirname "$0")"

# need PROGRAM PACKAGE
need() {
	[ -x "$tools/$2/bin/$1" ] || micromamba create --quiet --yes --prefix "$tools/$2" --channel conda-forge "$2" >/dev/null
	PATH=$tools/$2/bin:$PATH
}
need helm kubernetes-helm
export REQUIRE_HELM=1

case $2 in
install) ;;
render) go test -count=1 . ;;
pods)
	need kube-apiserver kubernetes-server
	need kubectl kubernetes-client
	need etcd etcd
	need minio minio-server
	work=$(mktemp -d)
	trap 'rm -rf "$work"' EXIT
	buildah="buildah --root $work/images --runroot $work/run --storage-driver vfs"
	make -C ../.. image IMAGE=ticketd:test BUILDER="$buildah bud --quiet --isolation chroot"
	$buildah push --quiet ticketd:test "oci:$work/oci:test"
	umoci unpack --image "$work/oci:test" "$work/image"
	go test -c -o "$work/test" .
	# No packet can leave these namespaces, and when the test ends the kernel frees all that is in them.
	IMAGE_BUNDLE=$work/image unshare --net --mount --pid --fork --mount-proc --kill-child \
		"$work/test" -test.v -test.run "TestPods/(${PARTS:-})" -test.timeout 20m
	;;
*) echo "usage: $0 DIR install|render|pods" >&2; exit 2 ;;
esac
