package charttest

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/ticketd/ticketd/client"
)

const (
	statefulSet = "/apis/apps/v1/namespaces/" + namespace + "/statefulsets/ticketd"
	marker      = core + "/configmaps/ticketd-founded"
	archiveURL  = "s3://ids/prod?endpoint=http://" + gateway + ":9000"
)

// A site is a release of the chart, under load.
type site struct {
	t       *testing.T
	kubelet *kubelet
	load    *load
	values  string // as for --set
	cluster string // the ID that every pod must have
}

// TestPods takes one release through its life. Until the last part it has no
// archive, and foundOn is today, so that only the marker prevents a second cluster.
func TestPods(t *testing.T) {
	bundle := os.Getenv("IMAGE_BUNDLE")
	if bundle == "" {
		t.Skip("run `make kubernetes-test`")
	}
	startNetwork(t)
	t.Cleanup(func() {
		if t.Failed() {
			showLogs(t)
		}
	})
	startControlPlane(t)
	s := &site{t: t, kubelet: startKubelet(t, bundle),
		values: "image=ticketd:test,redis.enabled=true,drainDelaySeconds=2,archive.none=true,foundOn=" + time.Now().Format(time.DateOnly)}
	s.helm("install", "--wait")
	s.load = startLoad(t)
	s.awaitMembers("install", 3)
	s.checkInstall()
	part := func(name string, scenarios func()) bool {
		return t.Run(name, func(t *testing.T) {
			s.t = t
			scenarios()
		})
	}
	_ = part("replace", s.replacePods) && part("scale", s.scaleBothWays) && part("recover", s.reinstallAndRecover) && part("lose", s.loseEverything)
}

func (s *site) checkInstall() {
	t, pods := s.t, s.pods()
	node := s.load.node(pods[0].Status.PodIP)
	if cluster, err := node.Nodes(t.Context()); err != nil || cluster.SurvivesZoneLoss == nil || !*cluster.SurvivesZoneLoss {
		t.Errorf("the voters are not in three zones: %+v, %v", cluster, err)
	}
	if c := pods[0].Spec.Containers[0]; !passes(c, c.StartupProbe, pods[0].Status.PodIP) || !passes(c, c.LivenessProbe, pods[0].Status.PodIP) {
		t.Error("a ready pod fails its startup or liveness probe")
	}
	// An import needs a temporary file, which a read-only root has no place for.
	_, err := node.CreateCodeSpace(t.Context(), "links", client.CodeSpaceConfig{})
	check(t, err)
	_, err = node.ImportCodes(t.Context(), "links", strings.NewReader("summer\nwinter\n"), client.ImportOptions{})
	check(t, err)
}

func (s *site) replacePods() {
	t := s.t
	s.values += ",settings.max-keys=2000000"
	s.replacingAll(func() { s.helm("upgrade", "--wait") })
	s.awaitMembers("a rolling upgrade", 3)

	s.replacingAll(func() { check(t, call(http.MethodDelete, core+"/pods", "", nil)) })
	s.awaitMembers("new addresses for all pods at once", 3)

	s.kubelet.crash("ticketd-0")
	check(t, call(http.MethodDelete, core+"/persistentvolumeclaims/data-ticketd-0", "", nil))
	must(t, "kubectl", "delete", "pod", "ticketd-0")
	s.kubelet.down.Clear()
	s.awaitLog("ticketd-0", "shows that there has been one")
	s.awaitMembers("the first pod's volume is lost", 3)
}

func (s *site) scaleBothWays() {
	s.helm("upgrade", "--set", "replicas=5")
	s.awaitMembers("3 to 5 pods", 5)

	s.kubelet.crash("ticketd-4")
	s.helm("upgrade", "--set", "replicas=3")
	s.awaitMembers("5 to 3 pods, of which one was dead", 3)

	s.kubelet.down.Clear()
	s.scale(7)
	s.awaitMembers("3 to 7 pods, two on the volumes of removed nodes", 7)
	s.scale(1)
	s.awaitMembers("7 pods to 1, so that most voters go at once", 1)
	s.scale(3)
	s.awaitMembers("1 to 3 pods", 3)

	s.pause()
	s.scale(3)
	s.awaitMembers("3 to 0 to 3 pods", 3)
}

func (s *site) reinstallAndRecover() {
	s.uninstall()
	s.helm("install")
	s.awaitMembers("a reinstall on the same volumes", 3)

	s.pause()
	s.deleteClaims("data-ticketd-0", "data-ticketd-2")
	s.rescue("rescue.ordinal=1,rescue.args={recover,--skip,1000000,--skip,codespaces/links=1000}")
	s.awaitMembers("two volumes are lost, and the third is recovered", 3)
}

func (s *site) loseEverything() {
	t := s.t
	s3, err := minio.New(gateway+":9000", &minio.Options{Creds: credentials.NewStaticV4(s3User, s3Password, "")})
	check(t, err)
	check(t, s3.MakeBucket(t.Context(), "ids", minio.MakeBucketOptions{}))
	must(t, "kubectl", "create", "secret", "generic", "s3", "--from-literal=AWS_ACCESS_KEY_ID="+s3User, "--from-literal=AWS_SECRET_ACCESS_KEY="+s3Password)
	withoutArchive := s.values
	s.values += ",archive.none=false,foundOn=,archive.credentialsSecret=s3,archive.url=" + archiveURL
	withArchive := s.values
	s.replacingAll(func() { s.helm("upgrade", "--wait") })
	s.awaitMembers("a rolling upgrade that turns the archive on", 3)
	await(t, func() error {
		for object := range s3.ListObjects(t.Context(), "ids", minio.ListObjectsOptions{Prefix: "prod/backup-"}) {
			return object.Err
		}
		return fmt.Errorf("the archive has no backup")
	})

	// Each of the three guards must hold alone.
	s.pause()
	s.deleteClaims("--all")
	s.values = withoutArchive
	s.foundsNothing("all volumes are lost, and then an upgrade", "shows that there has been one", func() { s.helm("upgrade") })
	s.foundsNothing("a reinstall", "shows that there has been one", func() { s.helm("install") })
	check(t, call(http.MethodDelete, marker, "", nil))
	s.foundsNothing("the marker is lost too, days later", "--found-on is not today", func() {
		s.helm("install", "--set", "foundOn="+time.Now().AddDate(0, 0, -3).Format(time.DateOnly))
	})
	s.values = withArchive
	s.foundsNothing("the marker is lost too, with an archive", "the archive has one", func() { s.helm("install") })

	s.helm("install", "--set", "foundOn=never")
	s.awaitPods(3)
	s.pause()
	s.deleteClaims("--all")
	s.rescue("rescue.args={archive,restore," + archiveURL + "}")
	s.awaitMembers("a restore from the archive", 3)
	await(t, func() error { return call(http.MethodGet, marker, "", nil) })
}

func (s *site) helm(verb string, args ...string) {
	s.t.Helper()
	must(s.t, append([]string{"helm", verb, "ticketd", chart, "--force-conflicts", "--set", s.values}, args...)...)
}

func (s *site) pods() []pod {
	pods, err := list[pod](core + "/pods")
	check(s.t, err)
	return pods
}

func (s *site) scale(replicas int) {
	check(s.t, call(http.MethodPatch, statefulSet+"/scale", fmt.Sprintf(`{"spec": {"replicas": %d}}`, replicas), nil))
}

func (s *site) awaitPods(count int) {
	await(s.t, func() error {
		if got := len(s.pods()); got != count {
			return fmt.Errorf("there are %d pods, want %d", got, count)
		}
		return nil
	})
}

func (s *site) pause() {
	s.scale(0)
	s.awaitPods(0)
}

func (s *site) uninstall() {
	must(s.t, "helm", "uninstall", "ticketd")
	s.awaitPods(0)
}

func (s *site) deleteClaims(names ...string) {
	must(s.t, append([]string{"kubectl", "delete", "pvc"}, names...)...)
}

// replacingAll does something, and waits until no pod is left from before.
func (s *site) replacingAll(change func()) {
	old := s.pods()
	change()
	await(s.t, func() error {
		for _, p := range s.pods() {
			if slices.ContainsFunc(old, func(o pod) bool { return o.Metadata.UID == p.Metadata.UID }) {
				return fmt.Errorf("%s was not replaced", p.Metadata.Name)
			}
		}
		return nil
	})
}

func (s *site) awaitLog(name, text string) {
	s.t.Helper()
	await(s.t, func() error {
		if !strings.Contains(logOf(name), text) {
			return fmt.Errorf("%s has not logged %q", name, text)
		}
		return nil
	})
}

// awaitMembers waits until every pod is ready and sees exactly the pods as live members, and the load is served.
func (s *site) awaitMembers(scenario string, count int) {
	t := s.t
	t.Helper()
	want := map[string]string{}
	for i := range count {
		want[fmt.Sprint("ticketd-", i)] = "alive"
	}
	s.awaitPods(count)
	await(t, func() error {
		if ready := len(endpoints("ticketd")); ready != count {
			return fmt.Errorf("%s: %d pods are ready", scenario, ready)
		}
		for _, p := range s.pods() {
			cluster, err := s.load.node(p.Status.PodIP).Nodes(t.Context())
			got := map[string]string{}
			for _, n := range cluster.Nodes {
				got[n.Name] += n.Health
			}
			if err != nil || !maps.Equal(got, want) || cluster.Voters != min(count, 5) {
				return fmt.Errorf("%s: %s sees %+v, %w", scenario, p.Metadata.Name, cluster, err)
			}
		}
		return nil
	})
	for _, p := range s.pods() {
		status, err := s.load.node(p.Status.PodIP).Status(t.Context())
		check(t, err)
		if s.cluster == "" {
			s.cluster = status.ClusterID
		} else if status.ClusterID != s.cluster {
			t.Fatalf("%s: %s is in a second cluster", scenario, p.Metadata.Name)
		}
	}
	s.load.awaitService(t, scenario)
}

// foundsNothing starts pods on empty volumes, requires that they stay in no cluster, and takes them away again.
func (s *site) foundsNothing(scenario, reason string, start func()) {
	t := s.t
	t.Helper()
	const waiting = "none of the nodes in --join is in a cluster"
	names := []string{"ticketd-0", "ticketd-1", "ticketd-2"}
	for _, name := range names {
		check(t, os.Remove(dir+"/"+name+".log"))
	}
	start()
	s.awaitLog("ticketd-0", reason)
	for _, name := range names {
		s.awaitLog(name, waiting)
	}
	for _, p := range s.pods() {
		if status, err := s.load.node(p.Status.PodIP).Status(t.Context()); err != nil || status.ClusterID != "" {
			t.Fatalf("%s: %+v, %v", scenario, status, err)
		}
	}
	t.Logf("%s %s: no cluster was founded", time.Now().Format(time.TimeOnly), scenario)
	s.uninstall()
	s.deleteClaims("--all")
}

// rescue runs the rescue pod as the manual says, and starts the nodes again.
func (s *site) rescue(values string) {
	t := s.t
	manifest := must(t, "helm", "template", "ticketd", chart, "--set", s.values, "--set", values, "--show-only", "templates/rescue.yaml")
	_, err := run(manifest, "kubectl", "apply", "--filename", "-")
	check(t, err)
	await(t, func() error {
		p, err := get[pod](core + "/pods/ticketd-rescue")
		if p.Status.Phase == "Failed" {
			t.Fatal(logOf("ticketd-rescue"))
		} else if p.Status.Phase != "Succeeded" {
			return fmt.Errorf("the rescue is %q: %w", p.Status.Phase, err)
		}
		return nil
	})
	must(t, "kubectl", "delete", "pod", "ticketd-rescue")
	s.cluster = "" // a restore makes a new one
	s.scale(3)
}
