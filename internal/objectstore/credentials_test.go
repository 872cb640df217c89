package objectstore_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ticketd/ticketd/internal/objectstore"
)

// onlyARole takes all credentials out of the environment, and has role answer in
// place of a machine's metadata service.
func onlyARole(t *testing.T, role http.HandlerFunc) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("AWS_REGION", "eu-north-1")
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", serve(t, role))
}

func writeSharedFile(t *testing.T, text string) {
	dir := filepath.Join(os.Getenv("HOME"), ".aws")
	wantError(t, os.MkdirAll(dir, 0o700), nil)
	wantError(t, os.WriteFile(dir+"/credentials", []byte(text), 0o600), nil)
}

// openEcho returns a store that refuses each request, and names the key and region that signed it.
func openEcho(t *testing.T) objectstore.Store {
	return open(t, "s3://bucket?endpoint="+serve(t, func(w http.ResponseWriter, r *http.Request) {
		s3Error(w, http.StatusForbidden, r.Header.Get("Authorization"))
	}))
}

func TestCredentialsComeFromVariablesThenTheFileThenARole(t *testing.T) {
	var asked atomic.Int64
	onlyARole(t, func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		fmt.Fprintf(w, `{"AccessKeyID": "role", "SecretAccessKey": "s", "Expiration": %q}`, time.Now().Add(time.Hour).Format(time.RFC3339))
	})
	wantNoVerdict(t, openEcho(t), "Credential=role/")
	writeSharedFile(t, "[default]\naws_access_key_id = file\naws_secret_access_key = s\n")
	wantNoVerdict(t, openEcho(t), "Credential=file/")
	t.Setenv("AWS_ACCESS_KEY_ID", "variable")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "s")
	wantNoVerdict(t, openEcho(t), "Credential=variable/")
	wantNoVerdict(t, openEcho(t), "/eu-north-1/")
	if asked.Load() != 1 {
		t.Errorf("the role was asked %d times, want once", asked.Load())
	}
}

func TestFaultyCredentialsAreNotPassedOver(t *testing.T) {
	for _, c := range []struct{ variable, file, want string }{
		{variable: "AWS_ACCESS_KEY_ID", want: "set both"},
		{variable: "AWS_SHARED_CREDENTIALS_FILE", want: "no such file"},
		{variable: "AWS_PROFILE", file: "[default]\n", want: `"missing" does not exist`},
		{file: "[default]\naws_access_key_id = a\n", want: "must both be set"},
		{file: "[default]\nrole_arn = arn:aws:iam::1:role/r\nsource_profile = other\n", want: "has a role_arn"},
		{file: "[default]\naws_secret_access_key hunter2\n", want: "not of the form"},
	} {
		onlyARole(t, func(http.ResponseWriter, *http.Request) { t.Errorf("%+v: the role was asked", c) })
		if c.variable != "" {
			t.Setenv(c.variable, "missing")
		}
		if c.file != "" {
			writeSharedFile(t, c.file)
		}
		wantNoVerdict(t, openEcho(t), c.want)
	}
}

func TestWithoutCredentialsNothingIsSent(t *testing.T) {
	onlyARole(t, http.NotFound)
	wantNoVerdict(t, openEcho(t), "no role gave any")
}

func TestCallsEndWithTheirContextsWhileTheRoleIsSilent(t *testing.T) {
	onlyARole(t, func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
	wantEachCallToTimeOut(t, openEcho(t))
}

func TestAProfileInTheConfigFileAloneIsNotPassedOver(t *testing.T) {
	for setting, want := range map[string]string{"role_arn = r": "has a role_arn", "sso_session = a": "no sso_role_name"} {
		onlyARole(t, func(http.ResponseWriter, *http.Request) { t.Errorf("%s: the role was asked", setting) })
		config := filepath.Join(t.TempDir(), "config")
		wantError(t, os.WriteFile(config, []byte("[default]\n"+setting), 0o600), nil)
		t.Setenv("AWS_CONFIG_FILE", config)
		wantNoVerdict(t, openEcho(t), want)
	}
}
