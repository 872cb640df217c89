#!/bin/sh
# Installs each product of a full `make dist` in a temporary directory, and takes an ID with it
# from a node that the released binary runs on loopback, at $PORT. It needs Linux.
#
# The .deb is only unpacked, since its scripts would add a user to this machine. The chart is
# only rendered, since it needs Kubernetes. `make kubernetes-test` runs its pods.
set -eu
dist=$(cd "$(dirname "$0")/../dist" && pwd)
arch=$(go env GOHOSTARCH)
port=${PORT:-17400}

work=$(mktemp -d)
node=
clean_up() {
	if [ -n "$node" ] && kill "$node" 2>/dev/null; then wait "$node" || true; fi
	rm -rf "$work"
}
trap clean_up EXIT
trap 'exit 1' INT TERM

fail() {
	echo "$1" >&2
	exit 1
}

cd "$dist"
sha256sum --check --quiet SHA256SUMS
for file in ticketd*; do
	grep -qF "  $file" SHA256SUMS || fail "$file has no checksum"
done
cd "$work"

tar -xzf "$dist"/ticketd_*_linux_"$arch".tar.gz
./ticketd dev --nodes 1 --port "$port" --data-dir data >node.log 2>&1 &
node=$!
tries=0
until grep -q 'is ready' node.log; do
	tries=$((tries + 1))
	if [ $tries -gt 300 ] || ! kill -0 "$node" 2>/dev/null; then fail "the node has not started: $(cat node.log)"; fi
	sleep 0.2
done
export TICKETD_ADDR=127.0.0.1:"$port"
unset TICKETD_TOKEN TICKETD_CA_CERT

# take PRODUCT COMMAND... runs a command that must print a new ID.
take() {
	product=$1
	shift
	id=$("$@")
	case $id in '' | *[!0-9]*) fail "$product printed '$id', and no ID" ;; esac
	if grep -qsx "$id" ids; then fail "$product took $id, which was taken before"; fi
	echo "$id" >>ids
	echo "$product took $id"
}

take binary ./ticketd sequence next demo

dpkg-deb --extract "$dist"/ticketd_*_"$arch".deb deb
take deb deb/usr/bin/ticketd sequence next demo

python3 -m venv --without-pip venv
python3 -m pip --python venv/bin/python install --quiet --disable-pip-version-check --no-index "$dist"/*.whl
take wheel venv/bin/python -c 'import ticketd; print(ticketd.Client().counter("demo").next())'

npm install --offline --no-audit --no-fund --loglevel error --prefix . "$dist"/ticketd-[0-9]*.tgz >/dev/null
cat >take.mjs <<'END'
import { Client } from "ticketd";

console.log(String(await new Client().counter("demo").next()));
END
take npm node take.mjs

cat >Take.java <<'END'
import io.github.ticketd.Client;

class Take {
    public static void main(String[] args) {
        try (Client client = Client.connect()) {
            System.out.println(client.counter("demo").next());
        }
    }
}
END
take jars java --class-path "$dist/*" Take.java

helm template ticketd "$dist"/ticketd-chart-*.tgz --set image=ticketd --set archive.claim=archive \
	--set existingSecret=keys --set tls.existingSecret=tls --kube-version 1.30.0 >chart.yaml
grep -q '^kind: StatefulSet' chart.yaml || fail "the chart has no StatefulSet"
echo "chart renders"
