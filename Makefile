# The race detector needs cgo, and so a C compiler.
RACE := $(shell test "$$(go env CGO_ENABLED)" = 1 && command -v "$$(go env CC)" >/dev/null && echo -race)

.PHONY: build run test lint bench

build: ## the one binary, bin/ticketd
	go build -o bin/ticketd ./cmd/ticketd

run: build ## a three-node cluster on loopback, with its state in .ticketd
	bin/ticketd dev

test: ## every test that needs no root
	go test $(RACE) ./...

lint: ## needs golangci-lint
	go vet ./...
	golangci-lint run ./...
	cd bench && go vet ./... && golangci-lint run ./...

bench: ## ticketd beside etcd, PostgreSQL and Redis; see docs/benchmarks.md
	cd bench && go run . $(SUITES)

include $(wildcard jepsen/*.mk packaging/*.mk)
