package servers

import "syscall"

// endWithParent keeps a benchmark that is killed from leaving servers behind.
func endWithParent(attr *syscall.SysProcAttr, signal syscall.Signal) { attr.Pdeathsig = signal }
