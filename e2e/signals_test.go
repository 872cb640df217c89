package e2e

import (
	"bufio"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestAServerOutlivesAHangupAndTheReaderOfItsLog(t *testing.T) {
	p := startCluster(t, 3)[0]
	_ = p.stop(syscall.SIGKILL)
	log, logWriter, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	p.cmd = exec.Command(binary, p.args...)
	p.cmd.Stderr = logWriter
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	logWriter.Close()
	last := p.grantAbove(block{})

	for _, sent := range []syscall.Signal{syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGHUP} {
		p.signal(sent)
	}
	_ = log.SetReadDeadline(time.Now().Add(time.Minute))
	for lines := bufio.NewScanner(log); !strings.Contains(lines.Text(), "SIGHUP"); {
		if !lines.Scan() {
			t.Fatalf("the log ended with no word of SIGHUP: %v", lines.Err())
		}
	}
	last = p.grantAbove(last)

	// From here on, each line that it logs earns it a SIGPIPE.
	log.Close()
	p.signal(syscall.SIGHUP)
	p.grantAbove(last)
	if err := p.stop(syscall.SIGTERM); err != nil {
		t.Errorf("a graceful stop ended with %v", err)
	}
}

func TestDevStopsGracefullyWhenItsTerminalCloses(t *testing.T) {
	t.Parallel()
	// Were the tests themselves run under nohup, dev would inherit that.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	dev, _ := startDev(t, t.TempDir())
	if err := dev.stop(syscall.SIGHUP); err != nil {
		t.Errorf("it ended with %v", err)
	}
}
