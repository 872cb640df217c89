package client_test

import (
	"bufio"
	"errors"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/ticketd/ticketd/internal/launch"
)

// TestMain runs a node at TICKETD_ADDR, for the examples. It is a process of its own, because an import of
// the server would put the server's modules into the go.sum of this package's users.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "ticketd-examples")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "ticketd")
	if _, err := launch.Output(exec.Command("go", "build", "-buildvcs=false", "-o", binary, "../cmd/ticketd")); err != nil {
		log.Panic(err)
	}
	node, err := startNode(binary, filepath.Join(dir, "data"))
	if err != nil {
		log.Panic(err)
	}
	m.Run()
	stop(node)
}

// startNode tries ports until it finds free ones, and sets TICKETD_ADDR.
func startNode(binary, dataDir string) (*exec.Cmd, error) {
	for range 10 {
		port := strconv.Itoa(10000 + 100*rand.N(200))
		node := exec.Command(binary, "dev", "--nodes", "1", "--data-dir", dataDir+port, "--port", port)
		launch.EndWithParent(node, syscall.SIGKILL)
		out, err := node.StdoutPipe()
		if err != nil {
			return nil, err
		}
		if err := node.Start(); err != nil {
			return nil, err
		}
		firstLine, _ := bufio.NewReader(out).ReadString('\n')
		if strings.Contains(firstLine, "is ready") {
			return node, os.Setenv("TICKETD_ADDR", "127.0.0.1:"+port)
		}
		stop(node)
	}
	return nil, errors.New("ticketd dev does not start")
}

func stop(node *exec.Cmd) {
	_ = node.Process.Kill() // it may have ended
	_ = node.Wait()         // it reports the signal
}
