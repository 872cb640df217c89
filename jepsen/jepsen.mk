# The chaos tests; see jepsen/README.md. Those that say so need root.

NODES ?= 3
FAULTS ?= 100000
DISASTERS ?= 10000

.PHONY: jepsen jepsen-ci jepsen-selftest jepsen-vagrant simulate simulate-disasters simulate-ci simulate-selftest

simulate: ## FAULTS leader faults in the simulator
	go run ./jepsen simulate --faults $(FAULTS)

simulate-disasters: ## DISASTERS losses, rollbacks and takeovers in the simulator
	go run ./jepsen simulate --disasters $(DISASTERS)

# The same schedules each time, so that a failure points at the change. The longer targets try new ones.
simulate-ci: ## A minute in the simulator
	go run ./jepsen simulate --seed 1 --faults 6000
	go run ./jepsen simulate --seed 1 --disasters 400

simulate-selftest: ## Plant bugs, and require that the simulator finds each within five minutes
	go run ./jepsen simulate-selftest

jepsen: ## The long chaos campaign, on three and five nodes (root)
	go run ./jepsen campaign

jepsen-ci: ## Short chaos runs of every workload and fault, of faults that pile up, and of disasters (root)
	go run ./jepsen run --workload all --faults all --secure --time 5s --pile-up 15s --out jepsen-out/ci
	go run ./jepsen run --workload blocks,changes,codes,ids,ledger,next,partitions --secure --time 1s --out jepsen-out/ci-disasters \
		--faults archive-away,archive-slow,restore,recover,roll-back,rewind,abandon

jepsen-selftest: ## Plant bugs, and require that the chaos tests catch each (root)
	go run ./jepsen selftest

jepsen-vagrant: ## A chaos run on the Vagrantfile's machines (NODES=3 or 5)
	mkdir -p jepsen-out
	NODES=$(NODES) vagrant up
	NODES=$(NODES) vagrant ssh-config > jepsen-out/ssh-config
	go run ./jepsen run --workload all --faults all --secure --time 2m --nodes $(NODES) --out jepsen-out/vagrant \
		--hosts ssh --ssh-config jepsen-out/ssh-config \
		--ssh-hosts "$$(for i in $$(seq $(NODES)); do echo n$$i=192.168.56.1$$i; done)"
