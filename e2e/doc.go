// Package e2e tests the real binary in real processes: what signals, restarts
// and the README's commands do. The long, random faults are in package jepsen.
package e2e
