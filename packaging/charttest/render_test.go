package charttest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

const (
	chart = "../chart"
	// offline is the least that `helm template` needs.
	offline = "image=ticketd:test,archive.url=s3://ids/prod,existingSecret=keys,tls.existingSecret=tls"
)

// run returns a program's output, or an error with what it complained of.
func run(input string, args ...string) (string, error) {
	var complaint bytes.Buffer
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &complaint
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s%s", strings.Join(args, " "), err, out, &complaint)
	}
	return string(out), err
}

func needHelm(t *testing.T) {
	if _, err := exec.LookPath("helm"); err != nil && os.Getenv("REQUIRE_HELM") == "" {
		t.Skip("needs helm; `make chart-check` installs it")
	}
	t.Parallel()
}

// render returns the objects for a values file, as JSON, by KIND/NAME.
func render(t *testing.T, values string, flags ...string) map[string][]byte {
	t.Helper()
	out, err := run(values, append([]string{"helm", "template", "ticketd", chart, "--set", offline, "--values", "-"}, flags...)...)
	if err != nil {
		t.Fatal(err)
	}
	objects := map[string][]byte{}
	for documents := yaml.NewDecoder(strings.NewReader(out)); ; {
		var object map[string]any
		if err := documents.Decode(&object); errors.Is(err, io.EOF) {
			return objects
		} else if err != nil {
			t.Fatal(err)
		}
		if object != nil {
			objects[fmt.Sprint(object["kind"], "/", object["metadata"].(map[string]any)["name"])], _ = json.Marshal(object)
		}
	}
}

func decode[T any](t *testing.T, data []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatalf("%v in %s", err, data)
	}
	return value
}

func environment(t *testing.T, objects map[string][]byte) map[string]string {
	set := decode[struct{ Spec struct{ Template pod } }](t, objects["StatefulSet/ticketd"])
	env := map[string]string{}
	for _, variable := range set.Spec.Template.Spec.Containers[0].Env {
		env[variable.Name] = variable.Value
	}
	return env
}

func TestLint(t *testing.T) {
	needHelm(t)
	if _, err := run("", "helm", "lint", "--strict", chart, "--set", offline); err != nil {
		t.Fatal(err)
	}
}

func TestTheDefaultsAreSafe(t *testing.T) {
	needHelm(t)
	objects := render(t, "")
	for object, wants := range map[string][]string{
		"StatefulSet/ticketd": {
			`"podManagementPolicy":"Parallel"`, `{"whenDeleted":"Retain","whenScaled":"Retain"}`, `"readOnlyRootFilesystem":true`, `"runAsNonRoot":true`,
			`"topologyKey":"topology.kubernetes.io/zone"`, "TICKETD_CLUSTER_KEY_FILE", "TICKETD_ADMIN_TOKEN_FILE", "TICKETD_TLS_CERT", "TICKETD_DRAIN_DELAY",
		},
		"Service/ticketd-peers":       {`"clusterIP":"None"`, `"publishNotReadyAddresses":true`},
		"PodDisruptionBudget/ticketd": {`"maxUnavailable":1`},
	} {
		for _, want := range wants {
			if !bytes.Contains(objects[object], []byte(want)) {
				t.Errorf("%s lacks %s", object, want)
			}
		}
	}
	for object := range objects {
		if kind, _, _ := strings.Cut(object, "/"); strings.Contains(" Secret ConfigMap Pod ServiceMonitor PrometheusRule ", " "+kind+" ") {
			t.Errorf("%s was not asked for", object)
		}
	}
	if !reflect.DeepEqual(environment(t, objects), environment(t, render(t, "replicas: 7"))) {
		t.Error("scaling would restart the pods")
	}
	if plain := render(t, "tls: {enabled: false}")["StatefulSet/ticketd"]; bytes.Contains(bytes.ToLower(plain), []byte("tls")) || bytes.Contains(plain, []byte("HTTPS")) {
		t.Errorf("TLS is off, but: %s", plain)
	}
}

func TestWithoutTLSTheNodesAreToldThatAMeshEncrypts(t *testing.T) {
	needHelm(t)
	for values, want := range map[string]string{"": "", "tls: {enabled: false}": "true"} {
		if got := environment(t, render(t, values))["TICKETD_PLAINTEXT"]; got != want {
			t.Errorf("with %q, TICKETD_PLAINTEXT is %q", values, got)
		}
	}
}

func TestEachWayToGiveAnArchive(t *testing.T) {
	needHelm(t)
	for values, want := range map[string][2]string{
		"archive.url=s3://ids/prod":                         {"s3://ids/prod", ""},
		"archive.url=,archive.claim=shared":                 {"/var/lib/ticketd-archive", ""},
		"archive.url=,archive.none=true,foundOn=2026-12-25": {"", "true"},
		"archive.url=,foundOn=never":                        {"", ""},
	} {
		objects := render(t, "", "--set", values)
		if env := environment(t, objects); [2]string{env["TICKETD_ARCHIVE"], env["TICKETD_NO_ARCHIVE"]} != want {
			t.Errorf("%s: the variables are %q", values, env)
		}
	}
	objects := render(t, "rescue: {args: [version]}", "--set", "archive.url=,archive.claim=shared")
	for _, object := range []string{"StatefulSet/ticketd", "Pod/ticketd-rescue"} {
		for _, want := range []string{`{"mountPath":"/var/lib/ticketd-archive","name":"archive"}`, `{"claimName":"shared"}`} {
			if !bytes.Contains(objects[object], []byte(want)) {
				t.Errorf("%s lacks %s", object, want)
			}
		}
	}
}

// A rollback applies an old manifest, which is what --no-hooks prints. A secret in it would come back.
func TestTheManifestHoldsNoSecret(t *testing.T) {
	needHelm(t)
	for hooks, want := range map[string]int{"--no-hooks=false": 2, "--no-hooks": 0} {
		// Only with a rescue does the chart make secrets without a cluster to look at.
		out, err := run("", "helm", "template", "ticketd", chart, hooks, "--set", "image=ticketd:test,rescue.args={version}")
		if got := strings.Count(out, "kind: Secret\n"); err != nil || got != want {
			t.Errorf("%s: %d secrets, want %d: %v", hooks, got, want, err)
		}
	}
}

func TestUnsafeValuesAreRefused(t *testing.T) {
	needHelm(t)
	for values, want := range map[string]string{
		"archive.url=":                    "set archive.url",
		"archive.url=,foundOn=2026-12-25": "set archive.url",
		"archive.url=,archive.none=true":  "set foundOn",
		"archive.claim=shared":            "only one of",
		"archive.none=true":               "only one of",
		"foundOn=25.12.2026":              "foundOn",
		"image=":                          "set image",
		"existingSecret=":                 "lock the running pods out",
		"tls.existingSecret=":             "lock the running pods out",
		"replicas=2":                      "replicas",
		"replica=5":                       "replica",
		"archive.url=/mnt/archive":        "url",
		"settings.bootstrap-expect=3":     "cannot have bootstrap-expect",
		"settings.data-dir=/tmp":          "cannot have data-dir",
		"monitoring.serviceMonitor=true":  "set monitoring.tokenSecret",
	} {
		_, err := run("", "helm", "template", "ticketd", chart, "--set", offline, "--set", values)
		if _, complaint, _ := strings.Cut(fmt.Sprint(err), "Error:"); !strings.Contains(complaint, want) {
			t.Errorf("%s: got %v, want an error with %q", values, err, want)
		}
	}
}

func TestValuesStayText(t *testing.T) {
	needHelm(t)
	const text = "a: \"b\" #c\n---\n{{ .Release.Name }} $(TICKETD_NAME) 007"
	values := strings.ReplaceAll(`
settings: {sentinel-name: TEXT, max-keys: 20000000, json: true}
archive: {credentialsSecret: TEXT}
podAnnotations: {note: TEXT}
priorityClassName: TEXT
imagePullSecrets: [TEXT]
storage: {className: TEXT}
monitoring: {serviceMonitor: true, tokenSecret: TEXT, labels: {team: TEXT}}
rescue: {args: [TEXT, 1000000000000]}`, "TEXT", fmt.Sprintf("%q", text))
	objects := render(t, values)
	literal := strings.ReplaceAll(text, "$", "$$") // which Kubernetes undoes
	env := environment(t, objects)
	if env["TICKETD_SENTINEL_NAME"] != literal || env["TICKETD_MAX_KEYS"] != "20000000" || env["TICKETD_JSON"] != "true" {
		t.Errorf("the variables are %q", env)
	}
	if args := decode[pod](t, objects["Pod/ticketd-rescue"]).Spec.Containers[0].Args; !slices.Equal(args, []string{literal, "1000000000000"}) {
		t.Errorf("the rescue's arguments are %q", args)
	}
	quoted, _ := json.Marshal(text)
	for object, want := range map[string]int{"StatefulSet/ticketd": 5, "ServiceMonitor/ticketd": 2} {
		if got := bytes.Count(objects[object], quoted); got != want {
			t.Errorf("%s has the text %d times, want %d: %s", object, got, want, objects[object])
		}
	}
}

func TestMonitoringHasTheRepositorysRulesAndDashboard(t *testing.T) {
	needHelm(t)
	objects := render(t, "monitoring: {rules: true, dashboard: true}")
	alerts, _ := os.ReadFile("../alerts.yml")
	var want any
	if err := yaml.Unmarshal(alerts, &want); err != nil || want == nil {
		t.Fatal("alerts.yml: ", err)
	}
	if got := decode[struct{ Spec any }](t, objects["PrometheusRule/ticketd"]).Spec; !reflect.DeepEqual(got, want) {
		t.Errorf("the rules are %v", got)
	}
	dashboard, err := os.ReadFile("../dashboard.json")
	if got := decode[struct{ Data map[string]string }](t, objects["ConfigMap/ticketd-dashboard"]).Data["ticketd.json"]; err != nil || got != string(dashboard) {
		t.Errorf("the dashboard differs: %v", err)
	}
}
