package statefulset

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ticketd/ticketd/cluster"
)

var noon = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)

// kubernetes is an API server that answers each of a pod's calls with a given status.
type kubernetes struct{ getMarker, createMarker, replicas int }

func (k kubernetes) pod(t *testing.T, name, foundOn string) *Pod {
	return k.podWith(t, name, foundOn, cluster.ArchiveConfig{})
}

func (k kubernetes) podWith(t *testing.T, name, foundOn string, archive cluster.ArchiveConfig) *Pod {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.Method + " " + r.URL.Path {
		case "GET /api/v1/namespaces/ns/configmaps/ids-founded":
			w.WriteHeader(k.getMarker)
		case "POST /api/v1/namespaces/ns/configmaps":
			w.WriteHeader(k.createMarker)
		case "GET /apis/apps/v1/namespaces/ns/statefulsets/ids/scale":
			fmt.Fprintf(w, `{"spec": {"replicas": %d}}`, k.replicas)
		default:
			t.Errorf("unexpected %s %s", r.Method, r.URL)
		}
	}))
	t.Cleanup(server.Close)
	p, err := newPod("ids", foundOn, cluster.Config{
		Name: name, DataDir: filepath.Join(t.TempDir(), "data"), Archive: archive, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	p.api = &api{url: server.URL, namespace: "ns", tokenFile: os.DevNull, client: server.Client()}
	return p
}

func TestAClusterIsFoundedOnlyOnce(t *testing.T) {
	fresh := kubernetes{getMarker: 404, createMarker: 201}
	for name, test := range map[string]struct {
		kubernetes
		pod, foundOn  string
		after         time.Duration
		founds, fails bool
	}{
		"on the day":                     {fresh, "ids-0", "2026-03-10", 0, true, false},
		"as it begins in the first zone": {fresh, "ids-0", "2026-03-10", -26 * time.Hour, true, false},
		"before that":                    {fresh, "ids-0", "2026-03-10", -26*time.Hour - 1, false, false},
		"as it ends in the last zone":    {fresh, "ids-0", "2026-03-10", 24*time.Hour - 1, true, false},
		"after that":                     {fresh, "ids-0", "2026-03-10", 24 * time.Hour, false, false},
		"never":                          {fresh, "ids-0", "never", 0, false, false},
		"with no date":                   {fresh, "ids-0", "", 0, false, false},
		"another pod":                    {fresh, "ids-1", "2026-03-10", 0, false, false},
		"the marker exists":              {kubernetes{200, 201, 0}, "ids-0", "2026-03-10", 0, false, false},
		"the marker appears meanwhile":   {kubernetes{404, 409, 0}, "ids-0", "2026-03-10", 0, false, false},
		"the marker cannot be read":      {kubernetes{403, 201, 0}, "ids-0", "2026-03-10", 0, false, true},
		"the marker may not be stored":   {kubernetes{404, 500, 0}, "ids-0", "2026-03-10", 0, false, true},
	} {
		p := test.kubernetes.pod(t, test.pod, test.foundOn)
		err := p.Found(t.Context(), noon.Add(test.after))
		if files, _ := os.ReadDir(p.config.DataDir); len(files) > 0 != test.founds || err != nil != test.fails {
			t.Errorf("%s: got %d files and %v", name, len(files), err)
		}
	}
}

func TestAPodFoundsAClusterOnAnEmptyArchiveOrIfToldToDoWithout(t *testing.T) {
	used := t.TempDir()
	if err := os.WriteFile(filepath.Join(used, "generation-0000000001.a"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		archive cluster.ArchiveConfig
		foundOn string
		founds  bool
	}{
		"an empty archive needs no date": {cluster.ArchiveConfig{URL: t.TempDir()}, "", true},
		"but a date still counts":        {cluster.ArchiveConfig{URL: t.TempDir()}, "2020-01-01", false},
		"and so does never":              {cluster.ArchiveConfig{URL: t.TempDir()}, "never", false},
		"an archive that has a cluster":  {cluster.ArchiveConfig{URL: used}, "", false},
		"none":                           {cluster.ArchiveConfig{}, "2026-03-10", false},
		"none, by choice":                {cluster.ArchiveConfig{Declined: true}, "2026-03-10", true},
	} {
		test.archive.Required = true
		p := kubernetes{getMarker: 404, createMarker: 201}.podWith(t, "ids-0", test.foundOn, test.archive)
		err := p.Found(t.Context(), noon)
		if files, _ := os.ReadDir(p.config.DataDir); len(files) > 0 != test.founds || err != nil {
			t.Errorf("%s: got %d files and %v", name, len(files), err)
		}
	}
}

func TestAPodWithDataStartsWithoutKubernetes(t *testing.T) {
	p := kubernetes{500, 500, 0}.pod(t, "ids-0", "2026-03-10")
	if _, _, err := cluster.Init(p.config.DataDir, "ids-0"); err != nil {
		t.Fatal(err)
	}
	if err := p.Found(t.Context(), noon); err != nil {
		t.Fatal(err)
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	for want, test := range map[string]struct {
		foundOn string
		config  cluster.Config
	}{
		"--name must be":     {"", cluster.Config{Name: "ids-old-0"}},
		"--bootstrap-expect": {"", cluster.Config{Name: "ids-0", BootstrapExpect: 3}},
		"YYYY-MM-DD":         {"03/10/2026", cluster.Config{Name: "ids-0"}},
	} {
		if _, err := newPod("ids", test.foundOn, test.config); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// node is in a cluster whose members' IDs are their names.
type node struct {
	name    string
	role    cluster.Role
	members []string
}

func (n *node) Status() cluster.Status {
	if !slices.Contains(n.members, n.name) {
		return cluster.Status{Role: cluster.RoleRemoved}
	}
	return cluster.Status{Role: n.role, ClusterID: "c"}
}

func (n *node) LastOverview() (o cluster.Overview) {
	for _, name := range n.members {
		o.Nodes = append(o.Nodes, cluster.NodeInfo{Name: name, ID: name, Role: cluster.RoleVoter})
	}
	return o
}

func (n *node) Remove(_ context.Context, id string, _ bool) (cluster.Overview, error) {
	n.members = slices.DeleteFunc(n.members, func(name string) bool { return name == id })
	return n.LastOverview(), nil
}

func TestOnlySurplusPodsAreRemoved(t *testing.T) {
	const kept = "ids-0 ids-1 ids-2 vm-7 ids-07 ids-old-7"
	const all = kept + " ids-3 ids-10"
	for _, test := range []struct {
		name     string
		role     cluster.Role
		replicas int
		want     string
	}{
		{"ids-0", cluster.RoleLeader, 3, kept},
		{"ids-3", cluster.RoleVoter, 3, kept},
		{"ids-3", cluster.RoleVoter, 11, all},
		{"ids-3", cluster.RoleLeader, 0, all},
	} {
		p, n := kubernetes{replicas: test.replicas}.pod(t, test.name, ""), &node{test.name, test.role, strings.Fields(all)}
		err := p.follow(t.Context(), n, test.role)
		p.leave(t.Context(), n)
		if got := strings.Join(n.members, " "); err != nil || got != test.want {
			t.Errorf("%+v: got %s, %v", test, got, err)
		}
	}
}

func TestARemovedNodeRejoinsOnlyIfItsPodIsWanted(t *testing.T) {
	for replicas, want := range map[int]error{0: nil, 3: nil, 4: ErrRejoin} {
		p := kubernetes{replicas: replicas}.pod(t, "ids-3", "")
		if err := p.follow(t.Context(), new(node), cluster.RoleRemoved); !errors.Is(err, want) {
			t.Errorf("with %d replicas got %v, want %v", replicas, err, want)
		}
	}
}
