package e2e

import (
	"bufio"
	"flag"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/ticketd/ticketd/internal/pgfeed/pgtest"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/servertest"
)

var builtRecipes = flag.String("client-recipes", "", "run the recipes that scripts/client-recipes.sh has built in this `directory`")

// Each recipe checks its own rows, and exits with an error if they are wrong.
func TestClientRecipes(t *testing.T) {
	if *builtRecipes == "" {
		t.Skip("make client-recipes runs this")
	}
	postgres := pgtest.StartNewest(t)
	newDatabase := func(t *testing.T) string {
		return "DATABASE_URL=" + postgres.URL(testkit.Must(postgres.CreateDatabase("SELECT 1"))(t))
	}
	python := filepath.Join(*builtRecipes, "python/bin/python")
	for name, command := range map[string][]string{
		"SQLAlchemy": {python, "with_sqlalchemy.py"},
		"COPY":       {python, "with_copy.py"},
		"Prisma":     {"node", "node/with-prisma.mjs"},
		"Drizzle":    {"node", "node/with-drizzle.mjs"},
		"GORM":       {"./gorm"},
	} {
		t.Run(name, func(t *testing.T) {
			node := &process{t: t, url: servertest.Start(t, 1).URLs()[0]}
			node.must("PUT", "/v1/sequences/orders?start=9007199254740993&step=2&max_block=1000", nil)
			cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
			cmd.Dir = *builtRecipes
			cmd.Env = append(os.Environ(), "TICKETD_ADDR="+node.url, newDatabase(t))
			out, err := cmd.CombinedOutput()
			if err != nil {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	t.Run("Django", func(t *testing.T) { testDjango(t, python, newDatabase(t)) })
}

func TestInstalledClientsServeDjangoOnSQLite(t *testing.T) {
	if *installedClients == "" {
		t.Skip("make clients runs this")
	}
	t.Parallel()
	testDjango(t, filepath.Join(*installedClients, "django/bin/python"), "DATABASE_URL=")
}

// testDjango runs the shop's own tests, and then has it insert while the leader is killed.
func testDjango(t *testing.T, python, database string) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("../client/python/tests/django_shop")); err != nil {
		t.Fatal(err)
	}
	shop := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), python, args...)
		cmd.Dir, cmd.Stderr = dir, t.Output()
		cmd.Env = append(os.Environ(), "DJANGO_SETTINGS_MODULE=settings", database)
		return cmd
	}
	testkit.Must(shop("-m", "django", "makemigrations", "shop").Output())(t)
	testkit.Must(shop("-m", "django", "test", "--keepdb", "shop").Output())(t)

	leader, followers := roles(startClusterOf(t, 3))
	leader.must("PUT", "/v1/sequences/orders?max_block=20", nil) // so that no reserve hides the failover
	buyer := shop("buy.py")
	buyer.Env = append(buyer.Env, "SHOP_NODES="+leader.url+","+followers[0].url+","+followers[1].url)
	input := testkit.Must(buyer.StdinPipe())(t)
	output := bufio.NewReader(testkit.Must(buyer.StdoutPipe())(t))
	if err := buyer.Start(); err != nil {
		t.Fatal(err)
	}
	testkit.Must(output.ReadString('\n'))(t) // it has begun
	_ = leader.stop(syscall.SIGKILL)         // it reports the signal

	// Rows past this block have IDs from the next leader.
	var since struct {
		First int64 `json:"first,string"`
	}
	testkit.Eventually(t, func() error { return followers[0].call(t.Context(), "POST /v1/sequences/orders/blocks?size=1", &since) })
	for lastID := int64(0); lastID < since.First+200; {
		line := testkit.Must(output.ReadString('\n'))(t)
		lastID = testkit.Must(strconv.ParseInt(strings.TrimSpace(line), 10, 64))(t)
	}
	input.Close()
	testkit.Must(io.Copy(io.Discard, output))(t)
	if err := buyer.Wait(); err != nil {
		t.Error(err)
	}
}

var recipeCode = regexp.MustCompile("(?s)```(?:python|js|go|prisma)\n(.*?)```")

// The page shows parts of programs that are run. Lines may differ in their indentation.
func TestTheORMRecipesAreThoseThatRun(t *testing.T) {
	read := func(path string) string {
		return strings.Join(strings.Fields(string(testkit.Must(os.ReadFile(path))(t))), " ")
	}
	var programs string
	for _, pattern := range []string{"recipes/*.*", "recipes/gorm/*.go", "python/tests/django_shop/shop/models.py"} {
		for _, path := range testkit.Must(filepath.Glob("../client/" + pattern))(t) {
			programs += read(path)
		}
	}
	blocks := recipeCode.FindAllStringSubmatch(string(testkit.Must(os.ReadFile("../docs/orms.md"))(t)), -1)
	if len(blocks) == 0 {
		t.Fatal("the page has no code")
	}
	for _, block := range blocks {
		for part := range strings.SplitSeq(block[1], "\n\n") {
			if !strings.Contains(programs, strings.Join(strings.Fields(part), " ")) {
				t.Errorf("no recipe has this:\n%s", part)
			}
		}
	}
}
