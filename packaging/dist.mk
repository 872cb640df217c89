# make dist [VERSION=v1.2.3] [PLATFORMS=linux/amd64] [PRODUCTS='binary deb']   release files, in dist/
# make dist-test [PORT=17400]                                                  installs what is in dist/, and takes IDs with it
# make fuzz [FUZZTIME=5m] [FUZZ=Snapshot]                                      every fuzz target, one after another

.PHONY: dist dist-test fuzz

dist:
	VERSION='$(VERSION)' PLATFORMS='$(PLATFORMS)' PRODUCTS='$(PRODUCTS)' packaging/dist.sh

dist-test:
	PORT='$(PORT)' packaging/dist-test.sh

fuzz:
	FUZZTIME='$(FUZZTIME)' FUZZ='$(FUZZ)' scripts/fuzz.sh
