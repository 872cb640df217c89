# make dist [VERSION=v1.2.3] [PLATFORMS=linux/amd64]   release files, in dist/
# make fuzz [FUZZTIME=5m] [FUZZ=Snapshot]              every fuzz target, one after another

.PHONY: dist fuzz

dist:
	VERSION='$(VERSION)' PLATFORMS='$(PLATFORMS)' packaging/dist.sh

fuzz:
	FUZZTIME='$(FUZZTIME)' FUZZ='$(FUZZ)' scripts/fuzz.sh
