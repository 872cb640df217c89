package store

import (
	"os"
	"os/exec"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

func TestAWatchdogExpiresAtItsLimitUnlessStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, expired := time.Now(), make(chan time.Duration, 2)
		note := func() { expired <- time.Since(start) }
		defer watchdog(hungWrite, note)()
		time.AfterFunc(hungWrite-time.Millisecond, watchdog(hungWrite, note))
		time.Sleep(2 * hungWrite)
		if len(expired) != 1 || <-expired != hungWrite {
			t.Errorf("only the one that was not stopped must expire, and after %v", hungWrite)
		}
	})
}

func TestAPausedProcessIsNotAHungWrite(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs SIGSTOP")
	}
	if os.Getenv("PAUSE_SELF") == "" { // in a process of its own, so that no other test is paused
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "PAUSE_SELF=1")
		if out, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	expired := make(chan struct{})
	defer watchdog(2*time.Second, func() { close(expired) })()
	if err := exec.Command("sh", "-c", "kill -STOP $PPID; sleep 2; kill -CONT $PPID").Run(); err != nil {
		t.Fatal(err)
	}
	select {
	case <-expired:
		t.Error("the watchdog counted the time for which the process stood still")
	case <-time.After(100 * time.Millisecond):
	}
}
