// Package charttest tests the Helm chart and the image.
//
// `make chart-check` tests what the chart renders. `make kubernetes-test` installs it on a real
// control plane, and plays the parts that are missing: the kubelet, DNS and a Service's proxy.
package charttest
