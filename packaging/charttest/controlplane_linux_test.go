package charttest

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const (
	dir       = "/run/charttest" // in memory, and only within the test's namespaces
	subnet    = "10.75.0."
	gateway   = subnet + "254"
	apiServer = "https://" + gateway + ":6443"
	apiToken  = "charttest"
	namespace = "ids"
	core      = "/api/v1/namespaces/" + namespace

	s3User, s3Password = "charttest", "charttest-secret"
)

// unverified is for the control plane, and for probes, which a kubelet does not verify either.
var unverified = &http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}

// call makes a request of the API server, and decodes the reply into result unless that is nil.
func call(method, path, body string, result any) error {
	req, _ := http.NewRequest(method, apiServer+path, strings.NewReader(body))
	req.Header.Set("Authorization", "Bearer "+apiToken)
	req.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		req.Header.Set("Content-Type", "application/merge-patch+json")
	}
	res, err := unverified.Do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	reply, err := io.ReadAll(res.Body)
	if err != nil || res.StatusCode >= 300 {
		return fmt.Errorf("%s %s: %s %s", method, path, res.Status, reply)
	}
	if result == nil {
		return nil
	}
	return json.Unmarshal(reply, result)
}

func get[T any](path string) (object T, err error) {
	err = call(http.MethodGet, path, "", &object)
	return object, err
}

func list[T any](path string) ([]T, error) {
	all, err := get[struct{ Items []T }](path)
	return all.Items, err
}

func secret(name string) (map[string][]byte, error) {
	s, err := get[struct{ Data map[string][]byte }](core + "/secrets/" + name)
	return s.Data, err
}

// endpoints returns the pods to which a Service leads.
func endpoints(service string) (ready []endpoint) {
	slices, _ := list[struct{ Endpoints []endpoint }]("/apis/discovery.k8s.io/v1/namespaces/" + namespace + "/endpointslices?labelSelector=kubernetes.io/service-name=" + service)
	for _, slice := range slices {
		for _, e := range slice.Endpoints {
			if e.Conditions.Ready {
				ready = append(ready, e)
			}
		}
	}
	return ready
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must(t *testing.T, args ...string) string {
	t.Helper()
	out, err := run("", args...)
	check(t, err)
	return out
}

func await(t *testing.T, condition func() error) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); ; time.Sleep(300 * time.Millisecond) {
		if err := condition(); err == nil || time.Now().After(deadline) {
			check(t, err)
			return
		}
	}
}

func logFile(name string) *os.File {
	file, _ := os.OpenFile(filepath.Join(dir, name+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600) // without it, the output is lost
	return file
}

func logOf(name string) string {
	text, _ := os.ReadFile(filepath.Join(dir, name+".log"))
	return string(text)
}

// daemon starts a program that runs until the test's process ends.
func daemon(t *testing.T, command string) {
	args := strings.Fields(command)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stderr = logFile(args[0])
	check(t, cmd.Start())
}

func showLogs(t *testing.T) {
	files, _ := filepath.Glob(dir + "/*.log")
	for _, file := range files {
		text, _ := os.ReadFile(file)
		lines := bytes.SplitAfter(text, []byte("\n"))
		t.Logf("%s ends:\n%s", file, bytes.Join(lines[max(0, len(lines)-15):], nil))
	}
}

// startNetwork makes the bridge that joins the pods to the test.
func startNetwork(t *testing.T) {
	links, err := net.Interfaces()
	check(t, err)
	for _, link := range links {
		if os.Getpid() != 1 || link.Flags&net.FlagUp != 0 {
			t.Fatal("refusing to change links and mounts outside new namespaces; use `make kubernetes-test`")
		}
	}
	must(t, "sh", "-ec", `mount -t tmpfs -o mode=755 run /run; mkdir `+dir+`
		ip link set lo up; ip link add name hub type bridge; ip addr add `+gateway+`/24 dev hub; ip link set hub up`)
}

// startControlPlane starts Kubernetes, with six machines in three zones and volumes to claim, and an S3 server.
func startControlPlane(t *testing.T) {
	for name, value := range map[string]string{
		"HOME": dir, "KUBECONFIG": dir + "/kubeconfig", "HTTPS_PROXY": "", "https_proxy": "", "HTTP_PROXY": "", "http_proxy": "",
		"MINIO_ROOT_USER": s3User, "MINIO_ROOT_PASSWORD": s3Password, "MINIO_UPDATE": "off", "MINIO_CALLHOME_ENABLE": "off", "MINIO_BROWSER": "off",
	} {
		t.Setenv(name, value)
	}
	must(t, "openssl", "genrsa", "-out", dir+"/accounts.key", "2048")
	check(t, os.WriteFile(dir+"/tokens", []byte(apiToken+",admin,admin,system:masters\n"), 0o600))
	check(t, os.WriteFile(dir+"/kubeconfig", fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"clusters": [{"name": "test", "cluster": {"server": %q, "certificate-authority": "apiserver.crt"}}],
		"users": [{"name": "test", "user": {"token": %q}}],
		"contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": %q}}]}`, apiServer, apiToken, namespace), 0o600))

	daemon(t, "minio server --quiet --address "+gateway+":9000 --certs-dir "+dir+"/minio-certs "+dir+"/minio")
	daemon(t, "etcd --log-level error --data-dir "+dir+"/etcd")
	daemon(t, "kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address "+gateway+" --advertise-address "+gateway+" --cert-dir "+dir+
		" --token-auth-file "+dir+"/tokens --authorization-mode RBAC --service-cluster-ip-range 10.76.0.0/24 --service-account-issuer charttest"+
		" --service-account-key-file "+dir+"/accounts.key --service-account-signing-key-file "+dir+"/accounts.key"+
		" --disable-admission-plugins TaintNodesByCondition --feature-gates PodTopologyLabelsAdmission=true")
	await(t, func() error { return call(http.MethodGet, "/readyz", "", nil) })
	shared := " --kubeconfig " + dir + "/kubeconfig --leader-elect=false --secure-port 0"
	daemon(t, "kube-scheduler"+shared)
	daemon(t, "kube-controller-manager"+shared+" --pvclaimbinder-sync-period 1s --controllers "+
		"statefulset,serviceaccount,persistentvolume-binder,pvc-protection,garbagecollector,endpointslice,disruption")

	check(t, call(http.MethodPost, "/api/v1/namespaces", `{"metadata": {"name": "`+namespace+`", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`, nil))
	for i := range 6 {
		check(t, call(http.MethodPost, "/api/v1/nodes", fmt.Sprintf(`{
			"metadata": {"name": "m%d", "labels": {"kubernetes.io/hostname": "m%[1]d", "topology.kubernetes.io/zone": "zone-%d"}},
			"status": {"capacity": {"cpu": "8", "memory": "32Gi", "pods": "100"}, "conditions": [{"type": "Ready", "status": "True"}]}}`, i, i%3), nil))
	}
	for i := range 40 {
		check(t, call(http.MethodPost, "/api/v1/persistentvolumes", fmt.Sprintf(`{"metadata": {"name": "v%d"},
			"spec": {"capacity": {"storage": "10Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "%s/v%[1]d"}}}`, i, dir), nil))
	}
}
