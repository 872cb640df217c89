// Package tests has the tests of the Go client. Many start real nodes, so they stand apart from package client:
// go mod tidy puts all that a package's own tests import into the go.sum of every program that uses it.
package tests
