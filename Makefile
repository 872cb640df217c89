# The race detector needs cgo, and so a C compiler.
RACE := $(shell test "$$(go env CGO_ENABLED)" = 1 && command -v "$$(go env CC)" >/dev/null && echo -race)

.PHONY: build run test compat lint clients client-recipes java redis-clients scale-test test-long bench bench-test

build: ## the one binary, bin/ticketd
	go build -o bin/ticketd ./cmd/ticketd

run: build ## a three-node cluster on loopback, with its state in .ticketd
	bin/ticketd dev

# Many tests wait for elections and time-outs, so more of them run at once than a small machine has cores.
# By default the race detector sleeps for a second at the end of each package.
AT_ONCE ?= -p 3 -parallel 6
test: ## every test that needs no root
	GORACE=atexit_sleep_ms=0 go test $(RACE) $(AT_ONCE) ./...

compat: ## only the tests against the release; unlike make test, it fails if git lacks that commit
	REQUIRE_RELEASE=1 go test $(RACE) -run Release ./internal/release ./e2e ./jepsen

# Lines written since this commit have 140 columns at most.
LINES_SINCE := c2b8234
lint: ## needs golangci-lint
	go vet ./...
	golangci-lint run ./...
	golangci-lint run --enable-only lll --new-from-rev $(LINES_SINCE) ./...
	@# deadcode lists the functions that no program or test reaches, but succeeds all the same.
	dead=$$(go tool deadcode -test -filter /ticketd/.*internal/ ./...) && echo "$$dead" && test -z "$$dead"
	cd bench && go vet ./... && golangci-lint run ./...
	cd client/recipes/gorm && golangci-lint run ./...

CLIENTS_DIR ?= $(HOME)/.cache/ticketd-clients
clients: ## lint, build and test the Python and TypeScript clients; needs npm and micromamba
	scripts/clients.sh '$(CLIENTS_DIR)' $(STEPS)

RECIPES_DIR ?= $(HOME)/.cache/ticketd-client-recipes
client-recipes: ## Django, SQLAlchemy, GORM, Prisma, Drizzle and COPY against PostgreSQL; needs npm and micromamba
	scripts/client-recipes.sh '$(RECIPES_DIR)' $(STEPS)

JAVA_DIR ?= $(HOME)/.cache/ticketd-java
java: ## lint, build and test the Java libraries; needs Maven, a JDK and PostgreSQL
	scripts/java.sh '$(JAVA_DIR)' $(STEPS)

REDIS_CLIENTS_DIR ?= $(HOME)/.cache/ticketd-redis-clients
redis-clients: ## ten Redis libraries against real nodes; needs haproxy, redis-server, and what scripts/redis-clients.sh names
	scripts/redis-clients.sh '$(REDIS_CLIENTS_DIR)'
	scripts/redis-clients.sh '$(REDIS_CLIENTS_DIR)' more
	NODE_PATH='$(REDIS_CLIENTS_DIR)/node_modules' REQUIRE_TOOLS=1 go test -count=1 -run IORedis ./server/internal/resp
	cd bench && REDIS_CLIENTS='$(REDIS_CLIENTS_DIR)' EVERY_REDIS_LIBRARY=1 go test -count=1 -run Redis .

test-long: ## 1,000 tenants number invoices for five simulated years
	go test -count=1 ./fsm -run Tenants -full-size

scale-test: ## a node joins a cluster with a million partitions; needs the machine to itself
	TICKETD_TEST_LONG=1 go test -count=1 -run LargeCluster ./e2e

bench-test: ## the tests of the benchmarks' own module
	cd bench && go test ./...

bench: ## ticketd beside etcd, PostgreSQL and Redis; see bench/README.md
	cd bench && go run . $(SUITES)

include $(wildcard jepsen/*.mk packaging/*.mk)
