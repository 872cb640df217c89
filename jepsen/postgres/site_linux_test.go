package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/launch"
	"github.com/ticketd/ticketd/internal/testkit"
)

// A site is three ticketd nodes, and the commands that an operator runs beside them.
type site struct {
	*testing.T
	binary, dir string
	env         []string
	nodes       []*daemon
	ids         *client.Client
}

// A daemon is a ticketd command that runs until it is killed.
type daemon struct {
	*launch.Process
	site *site
	name string
	args []string
}

func startSite(t *testing.T, binary string, env ...string) *site {
	s := &site{T: t, binary: binary, dir: t.TempDir()}
	var addrs []string
	for i := range 3 {
		host := testkit.Host()
		addrs = append(addrs, net.JoinHostPort(host, fmt.Sprint(27400+10*i)), net.JoinHostPort(host, fmt.Sprint(27401+10*i)),
			net.JoinHostPort(host, fmt.Sprint(27402+10*i)))
	}
	api, gossip := []string{addrs[0], addrs[3], addrs[6]}, []string{addrs[2], addrs[5], addrs[8]}
	for i := range 3 {
		name := fmt.Sprint("n", i+1)
		s.nodes = append(s.nodes, s.daemon(name, "server", "--name", name, "--data-dir", filepath.Join(s.dir, name), "--http-addr", api[i],
			"--raft-addr", addrs[3*i+1], "--gossip-addr", gossip[i], "--join", strings.Join(gossip, ","), "--bootstrap-expect", "3"))
	}
	s.env = append(env, "TICKETD_ADDR="+strings.Join(api, ","))
	s.ids = testkit.Must(client.New(api))(t)
	t.Cleanup(s.ids.Close)
	testkit.Eventually(t, func() error {
		cluster, err := s.ids.Nodes(t.Context())
		if err == nil && cluster.FailuresToSpare < 1 {
			err = errors.New("the cluster has not formed")
		}
		return err
	})
	return s
}

func (s *site) daemon(name string, args ...string) *daemon {
	d := &daemon{site: s, name: name, args: args}
	d.start()
	s.Cleanup(func() {
		d.kill()
		if log, _ := os.ReadFile(d.logFile()); s.Failed() {
			s.Logf("the log of %s ends:\n%s", name, log[max(len(log)-3000, 0):])
		}
	})
	return d
}

func (d *daemon) logFile() string { return filepath.Join(d.site.dir, d.name+".log") }

func (d *daemon) start() {
	log := testkit.Must(os.OpenFile(d.logFile(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600))(d.site)
	defer log.Close()
	cmd := launch.Detached(d.site.binary, d.args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append([]string{}, d.site.env...), log, log
	launch.EndWithParent(cmd, syscall.SIGKILL)
	d.Process = testkit.Must(launch.Start(cmd))(d.site)
}

func (d *daemon) kill() { _ = d.Stop(syscall.SIGKILL, time.Minute) }

func (s *site) leader() (leader *daemon) {
	testkit.Eventually(s, func() error {
		cluster, err := s.ids.Nodes(s.Context())
		i := slices.IndexFunc(s.nodes, func(node *daemon) bool { return node.name == cluster.Leader && node.Running() })
		if i < 0 {
			return errors.Join(errors.New("there is no leader"), err)
		}
		leader = s.nodes[i]
		return nil
	})
	return leader
}

// postgres runs `ticketd postgres ARGS` to its end.
func (s *site) postgres(args ...string) error {
	ctx, cancel := context.WithTimeout(s.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, s.binary, append([]string{"postgres"}, args...)...)
	cmd.Env = s.env
	_, err := launch.Output(cmd)
	return err
}

func (s *site) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}
