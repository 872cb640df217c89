package e2e

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ticketd/ticketd/internal/testkit"
)

// undoNohup keeps a process from inheriting an ignored SIGHUP, if the tests run under nohup.
func undoNohup(t *testing.T) {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	t.Cleanup(func() { signal.Stop(hangups) })
}

func TestAServerOutlivesAHangupAndTheReaderOfItsLog(t *testing.T) {
	p := startCluster(t, 3)[0]
	undoNohup(t)
	_ = p.stop(syscall.SIGKILL)
	log, logWriter, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(binary, p.args...)
	cmd.Stderr = logWriter
	p.run(cmd)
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
	undoNohup(t)
	dev, _ := startDev(t, t.TempDir())
	if err := dev.stop(syscall.SIGHUP); err != nil {
		t.Errorf("it ended with %v", err)
	}
}

func TestANodeServesThroughItsDrainDelayAndHasAProfiler(t *testing.T) {
	p := startCluster(t, 3)[0]
	_ = p.stop(syscall.SIGKILL)
	profiler := net.JoinHostPort(testkit.Host(), "7404")
	p.args = append(p.args, "--drain-delay", "10m", "--debug-addr", profiler)
	p.start()
	last := p.grantAbove(block{})

	answers := func(url string, status int) func() error {
		return func() error {
			response, err := http.Get(url)
			if err != nil {
				return err
			}
			if response.Body.Close(); response.StatusCode != status {
				return fmt.Errorf("%s answers %s", url, response.Status)
			}
			return nil
		}
	}
	testkit.Eventually(t, answers("http://"+profiler+"/debug/pprof/heap", http.StatusOK))
	p.signal(syscall.SIGTERM)
	testkit.Eventually(t, answers(p.url+"/readyz", http.StatusServiceUnavailable))
	for range 200 { // without the delay, its port closes as soon as it is unready
		last = p.grantAbove(last)
	}
}
