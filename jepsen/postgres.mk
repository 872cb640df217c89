# Tests of `ticketd postgres` with real processes, on Linux. They need PostgreSQL's server: see scripts/postgres-server.sh.

ROUNDS ?= 10
POSTGRES_APPS_DIR ?= $(HOME)/.cache/ticketd-postgres-apps

.PHONY: postgres-chaos postgres-apps

postgres-chaos: ## Shards insert through ROUNDS of every fault; then a planted bug must be caught
	REQUIRE_TOOLS=1 go test -count=1 -v ./jepsen/postgres -run Chaos -rounds $(ROUNDS)

postgres-apps: ## Django, Hibernate, Prisma and psql write through an adoption; needs Python, Maven and npm
	scripts/postgres-apps.sh '$(POSTGRES_APPS_DIR)'
	REQUIRE_TOOLS=1 go test -count=1 -v ./jepsen/postgres -run Applications -apps '$(abspath $(POSTGRES_APPS_DIR))'
