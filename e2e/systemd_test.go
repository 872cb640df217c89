package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"testing"
)

func TestTheSystemdUnitRestartsANodeThatCrashed(t *testing.T) {
	unit, err := os.ReadFile("../packaging/ticketd.service")
	if err != nil {
		t.Fatal(err)
	}
	// On this signal Go's runtime exits as it does after a panic.
	crash, ok := errors.AsType[*exec.ExitError](startCluster(t, 3)[0].stop(syscall.SIGQUIT))
	if !ok {
		t.Fatal("the node did not crash")
	}
	if line := regexp.MustCompile(fmt.Sprintf(`(?m)^RestartPreventExitStatus=.*\b%d\b`, crash.ExitCode())).Find(unit); line != nil {
		t.Errorf("%s leaves a crashed node down", line)
	}
	if !regexp.MustCompile(`(?m)^Restart=always$`).Match(unit) {
		t.Error("a node that is ended by a signal, and not by systemctl, stays down")
	}
}
