# The race detector needs cgo, and so a C compiler.
RACE := $(shell test "$$(go env CGO_ENABLED)" = 1 && command -v "$$(go env CC)" >/dev/null && echo -race)

.PHONY: build run test compat lint clients bench

build: ## the one binary, bin/ticketd
	go build -o bin/ticketd ./cmd/ticketd

run: build ## a three-node cluster on loopback, with its state in .ticketd
	bin/ticketd dev

test: ## every test that needs no root
	go test $(RACE) ./...

compat: ## only the tests against the release; unlike make test, it fails if git lacks that commit
	REQUIRE_RELEASE=1 go test $(RACE) -run Release ./internal/release ./e2e ./jepsen

lint: ## needs golangci-lint
	go vet ./...
	golangci-lint run ./...
	@# deadcode lists the functions that no program or test reaches, but succeeds all the same.
	dead=$$(go tool deadcode -test -filter /ticketd/.*internal/ ./...) && echo "$$dead" && test -z "$$dead"
	cd bench && go vet ./... && golangci-lint run ./...

CLIENTS_DIR ?= $(HOME)/.cache/ticketd-clients
clients: ## lint, build and test the Python and TypeScript clients; needs npm and micromamba
	scripts/clients.sh '$(CLIENTS_DIR)' $(STEPS)

bench: ## ticketd beside etcd, PostgreSQL and Redis; see docs/benchmarks.md
	cd bench && go run . $(SUITES)

include $(wildcard jepsen/*.mk packaging/*.mk)
