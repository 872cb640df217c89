package launch

import (
	"cmp"
	"os/exec"
	"syscall"
)

// EndWithParent has cmd get the signal when this program ends, so that a run that is killed leaves nothing behind.
func EndWithParent(cmd *exec.Cmd, signal syscall.Signal) {
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, new(syscall.SysProcAttr))
	cmd.SysProcAttr.Pdeathsig = signal
}
