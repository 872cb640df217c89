package deb_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/ticketd/ticketd/internal/testkit"
)

// configure runs postinst on the tree under root, with stand-ins for the programs that need a real system.
func configure(t *testing.T, root string) {
	t.Helper()
	const script = `
		getent() { :; }; install() { :; }; chgrp() { :; }
		ticketd() { [ "$1" = keygen ] && echo "secret of process $$" > "$2"; }
		. ./postinst`
	cmd := exec.Command("sh", "-c", script, "postinst", "configure")
	cmd.Env = append(os.Environ(), "DPKG_ROOT="+root)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func TestAFreshInstallIsClosedToOtherUsersAndAnUpgradeKeepsItsSecrets(t *testing.T) {
	settings := testkit.Must(os.ReadFile("../ticketd.env"))(t)
	for _, variable := range []string{"TICKETD_ADMIN_TOKEN_FILE", "TICKETD_CLUSTER_KEY_FILE"} {
		setting := regexp.MustCompile(`(?m)^` + variable + `=(.+)$`).FindSubmatch(settings)
		if setting == nil {
			t.Fatalf("ticketd.env does not set %s", variable)
		}
		root := t.TempDir()
		if err := os.MkdirAll(filepath.Join(root, "etc", "ticketd"), 0o755); err != nil {
			t.Fatal(err)
		}
		path := filepath.Join(root, string(setting[1]))

		configure(t, root)
		if mode := testkit.Must(os.Stat(path))(t).Mode(); mode != 0o640 {
			t.Errorf("%s has the mode %v", setting[1], mode)
		}
		first := testkit.Must(os.ReadFile(path))(t)
		configure(t, root)
		if second := testkit.Must(os.ReadFile(path))(t); string(second) != string(first) {
			t.Errorf("an upgrade replaced %s", setting[1])
		}
	}
}
