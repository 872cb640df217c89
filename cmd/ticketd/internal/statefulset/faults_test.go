package statefulset

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticketd/ticketd/cluster"
	"github.com/ticketd/ticketd/internal/testkit"
)

// answers is an API server without a network, so that it can run on a fake clock.
type answers func(*http.Request) (status int, body string)

func (a answers) RoundTrip(r *http.Request) (*http.Response, error) {
	status, body := a(r)
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func (a answers) pod(t *testing.T, name string) *Pod {
	p, err := newPod("ids", "2026-03-10", cluster.Config{Name: name, DataDir: filepath.Join(t.TempDir(), "data"), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	p.api = &api{url: "http://127.0.0.1", namespace: "ns", tokenFile: os.DevNull, client: &http.Client{Transport: a}}
	return p
}

// withMarker keeps whether the marker exists.
func withMarker(replicas int, exists *atomic.Bool) answers {
	return func(r *http.Request) (int, string) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/scale"):
			return 200, fmt.Sprintf(`{"spec": {"replicas": %d}}`, replicas)
		case r.Method == http.MethodGet && exists.Load():
			return 200, ""
		case r.Method == http.MethodGet:
			return 404, ""
		case exists.Swap(true):
			return 409, ""
		}
		return 201, ""
	}
}

// sizes gives each number of replicas in turn, and the last for ever. It fails for a negative one.
func sizes(replicas ...int) answers {
	return func(*http.Request) (int, string) {
		next := replicas[0]
		if len(replicas) > 1 {
			replicas = replicas[1:]
		}
		if next < 0 {
			return 503, ""
		}
		return 200, fmt.Sprintf(`{"spec": {"replicas": %d}}`, next)
	}
}

func hasFounded(t *testing.T, p *Pod) bool {
	t.Helper()
	if err := p.Found(t.Context(), noon); err != nil {
		t.Fatal(err)
	}
	files, _ := os.ReadDir(p.config.DataDir)
	return len(files) > 0
}

func TestARemovedFirstPodFoundsNothingEvenWithoutTheMarker(t *testing.T) {
	p := withMarker(3, new(atomic.Bool)).pod(t, "ids-0")
	if _, _, err := cluster.Init(p.config.DataDir, "ids-0"); err != nil {
		t.Fatal(err)
	}
	if err := p.SetAside(); err != nil {
		t.Fatal(err)
	}
	if hasFounded(t, p) {
		t.Error("it has founded a second cluster, beside its data from the first")
	}
}

func TestARunningClusterReplacesADeletedMarker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var marker atomic.Bool
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		leader := withMarker(3, &marker).pod(t, "ids-1")
		go func() { _ = leader.Tend(ctx, &node{"ids-1", cluster.RoleLeader, []string{"ids-1"}}) }()
		time.Sleep(time.Second)
		if !marker.Swap(false) {
			t.Error("the cluster has made no marker")
		}
		time.Sleep(tendInterval)
		if hasFounded(t, withMarker(3, &marker).pod(t, "ids-0")) {
			t.Error("the first pod has lost its volume, and founded a second cluster beside the running one")
		}
	})
}

func TestAnUnusableVolumeDoesNotUseUpTheFounding(t *testing.T) {
	p := withMarker(1, new(atomic.Bool)).pod(t, "ids-0")
	// Unlike a lack of permission, a link to nowhere also stops root.
	volume, disk := filepath.Join(t.TempDir(), "volume"), filepath.Join(t.TempDir(), "disk")
	if err := os.Symlink(disk, volume); err != nil {
		t.Skip(err)
	}
	p.config.DataDir = filepath.Join(volume, "data")
	if p.Found(t.Context(), noon) == nil {
		t.Fatal("the volume was usable")
	}
	if err := os.Mkdir(disk, 0o700); err != nil {
		t.Fatal(err)
	}
	if !hasFounded(t, p) {
		t.Error("with the volume repaired, no cluster is founded")
	}
}

// hesitant refuses its first removals, as a cluster does during an election.
type hesitant struct {
	node
	refusals int
}

func (h *hesitant) Remove(ctx context.Context, id string, force bool) (cluster.Overview, error) {
	if h.refusals--; h.refusals >= 0 {
		return cluster.Overview{}, errors.New("no leader")
	}
	return h.node.Remove(ctx, id, force)
}

func TestAStoppingPodFollowsTheLatestSize(t *testing.T) {
	const all = "ids-0 ids-1 ids-2"
	for name, test := range map[string]struct {
		answers
		refusals int
		want     string
		within   time.Duration
	}{
		"the API server fails at first":    {sizes(-1, -1, 1), 0, "ids-0", time.Second},
		"it fails after its first answer":  {sizes(1, -1), 100, "ids-0", 15 * time.Second},
		"it never answers":                 {sizes(-1), 0, all, 11 * time.Second},
		"the scaling is taken back":        {sizes(1, 3), 2, all, time.Second},
		"all pods are stopped meanwhile":   {sizes(1, 0), 2, "ids-0", time.Second},
		"all pods are being stopped":       {sizes(0), 0, all, 0},
		"the StatefulSet is gone":          {func(*http.Request) (int, string) { return 404, "" }, 0, all, 0},
		"the pod is only being replaced":   {sizes(3), 0, all, 0},
		"the cluster refuses all the time": {sizes(1), 1000, all, 31 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n, start := &hesitant{node{"ids-2", cluster.RoleVoter, strings.Fields(all)}, test.refusals}, time.Now()
				test.pod(t, "ids-2").leave(t.Context(), n)
				if got, took := strings.Join(n.members, " "), time.Since(start); got != test.want || took > test.within {
					t.Errorf("got %s after %v, want %s within %v", got, took, test.want, test.within)
				}
			})
		})
	}
}

// The namespace was lost with the marker, and installed again on the same day, over some of its old volumes.
func TestTheFirstPodFoundsOnlyOnceEveryOtherHasSaidThatItIsInNoCluster(t *testing.T) {
	for others, want := range map[string]string{"empty empty": "founds", "empty old": "joins", "old": "joins", "empty": "waits"} {
		p, host := kubernetes{404, 201, 3}.pod(t, "ids-0", "2026-03-10"), testkit.Host()
		p.config.Advertise, p.config.GossipAddr = host, host+":0"
		for i, volume := range strings.Fields(others) {
			config := p.config
			config.Name, config.DataDir, config.RaftAddr, config.Join = fmt.Sprint("ids-", i+1), t.TempDir(), host+":0", nil
			if volume == "old" {
				if _, _, err := cluster.Init(config.DataDir, config.Name); err != nil {
					t.Fatal(err)
				}
			}
			node := testkit.Must(cluster.Open(config))(t)
			defer node.Close()
			p.config.Join = append(p.config.Join, node.GossipAddr())
		}

		patience := time.Minute
		if want == "waits" {
			patience = time.Second
		}
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		err := p.Found(ctx, noon)
		cancel()
		if files, _ := os.ReadDir(p.config.DataDir); (len(files) > 0) != (want == "founds") || errors.Is(err, context.DeadlineExceeded) != (want == "waits") {
			t.Errorf("beside volumes that are %q it has %d files and %v, but want that it %s", others, len(files), err, want)
		}
	}
}
