# make image [IMAGE=registry.example/ticketd:1.2.3] [VERSION=v1.2.3] [ARCH=arm64] [BUILDER='docker build']
# make chart-check    lint the Helm chart and test what it renders; needs micromamba
# make kubernetes-test [PARTS='replace|scale|recover|lose']
#                     run the image and the chart; needs root, micromamba, buildah, umoci, iproute2 and openssl

BUILDER ?= buildah bud --isolation chroot
CA_BUNDLE ?= /etc/ssl/certs/ca-certificates.crt
KUBERNETES_DIR ?= $(HOME)/.cache/ticketd-kubernetes

.PHONY: image chart-check kubernetes-test

image:
	IMAGE='$(IMAGE)' VERSION='$(VERSION)' ARCH='$(ARCH)' BUILDER='$(BUILDER)' CA_BUNDLE='$(CA_BUNDLE)' packaging/image.sh

chart-check:
	packaging/charttest/run.sh '$(KUBERNETES_DIR)' render

kubernetes-test:
	PARTS='$(PARTS)' packaging/charttest/run.sh '$(KUBERNETES_DIR)' pods
