package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ticketd/ticketd/internal/release"
	"github.com/ticketd/ticketd/internal/testkit"
)

// startForReleasedClients runs today's server as three members and a node that
// waits to be added, and returns the variables that say where they are.
func startForReleasedClients(t *testing.T) []string {
	// Only one member is named. With more, a slow draw would be sent to the next too, and the programs expect exact IDs.
	member := startCluster(t, 3)[0]
	spare := newProcess(t, "n4")
	spare.start()
	spare.must("GET", "/livez", nil)
	return []string{"TICKETD_ADDR=" + member.url, "SPARE=" + spare.flag("--gossip-addr")}
}

func TestTheReleasedCommandLineWorksWithTodaysServer(t *testing.T) {
	release.Need(t)
	cluster := startForReleasedClients(t)
	path := "PATH=" + filepath.Dir(release.Binary(t))
	testscript.Run(t, testscript.Params{
		Dir: "testdata/released",
		Setup: func(env *testscript.Env) error {
			env.Vars = append(append(env.Vars, cluster...), path)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// keep NAME puts the last command's output in a variable.
			"keep": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
			},
		},
	})
}

// One program is built with each client: today's shows that its source still works.
func TestAProgramForTheReleasedGoClientWorksWithTodaysServer(t *testing.T) {
	t.Parallel()
	program := testkit.Must(filepath.Abs("testdata/released/client_test.go"))(t)
	for name, module := range map[string]string{"released": release.Need(t), "today": ".."} {
		t.Run(name, func(t *testing.T) {
			cluster := startForReleasedClients(t)
			cmd := exec.CommandContext(t.Context(), "go", "test", "-count=1", "-vet=off", program)
			cmd.Dir, cmd.Env = module, append(os.Environ(), cluster...)
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
}
