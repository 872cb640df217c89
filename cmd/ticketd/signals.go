package main

import (
	"os"
	"os/signal"
	"syscall"
)

// catchHangups keeps the process alive when its terminal closes or the reader of
// its log goes away, and returns its SIGHUPs. Go ignores SIGUSR1 and SIGUSR2 by itself.
func catchHangups() <-chan os.Signal {
	signal.Ignore(syscall.SIGPIPE)
	hangups := make(chan os.Signal, 1)
	if !signal.Ignored(syscall.SIGHUP) { // under nohup, Notify would undo that
		signal.Notify(hangups, syscall.SIGHUP)
	}
	return hangups
}
