package resp

import (
	"context"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/internal/testkit"
)

// These run real clients at their default settings. The test of go-redis is in
// the bench module, to keep it out of this one's dependencies.

// runClient returns all that a program prints. PORT in args stands for the server's.
func runClient(t *testing.T, server *Server, stdin, program string, args ...string) string {
	t.Helper()
	testkit.Tool(t, program)
	_, port, _ := net.SplitHostPort(server.listener.Addr().String())
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], "PORT", port)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func TestRedisCLI(t *testing.T) {
	const script = "INCR orders\nINCRBY orders 10\nGET orders\nDECR orders\n"
	for _, protocol := range []string{"", "-3"} {
		server := start(t, Config{Service: needsSecret(t)})
		got := runClient(t, server, script, "redis-cli", strings.Fields("-p PORT -a secret --no-auth-warning "+protocol)...)
		if want := "1\n11\n11\nFAILED invalid: a sequence never moves back"; !strings.HasPrefix(got, want) {
			t.Errorf("with %q: got %q, want %q", protocol, got, want)
		}
	}
	got := runClient(t, start(t, Config{}), strings.Repeat("INCR orders\r\n", 500), "redis-cli", "-p", "PORT", "--pipe")
	if !strings.Contains(got, "errors: 0, replies: 500") {
		t.Errorf("--pipe: got %q", got)
	}
}

func TestRedisBenchmark(t *testing.T) {
	server := start(t, Config{})
	got := runClient(t, server, "", "redis-benchmark", "-p", "PORT", "-q", "-n", "1000", "INCRBY", "orders", "10")
	if strings.Contains(got, "WARN") || strings.Contains(got, "Error") {
		t.Errorf("it complains: %s", got)
	}
	dial(t, server).talk("GET orders", "10000")
}

// It needs `npm install ioredis` somewhere, and that node_modules in NODE_PATH.
func TestIORedis(t *testing.T) {
	if os.Getenv("REQUIRE_TOOLS") == "" && exec.Command("node", "-e", `require("ioredis")`).Run() != nil {
		t.Skip("node cannot find ioredis")
	}
	const script = `
		const Redis = require("ioredis");
		(async () => {
			const redis = new Redis(process.argv[1]);
			console.log(await redis.get("orders"), await redis.incr("orders"), await redis.incrby("orders", 10));
			console.log(JSON.stringify(await redis.pipeline().incr("orders").incr("odd").get("orders").exec()));
			await redis.multi().incr("orders").incr("none").exec().catch(err => console.log(err.message.split(":")[0]));
			await redis.incr("none").catch(err => console.log(err.message.split(":")[0]));
			console.log(await redis.incr("orders"), await redis.quit());
		})()`
	const want = `null 1 11
[[null,12],[null,1],[null,"12"]]
FAILED not_found
FAILED not_found
13 OK
`
	for url, config := range map[string]Config{"redis://127.0.0.1:PORT": {}, "redis://:secret@127.0.0.1:PORT": {Service: needsSecret(t)}} {
		if got := runClient(t, start(t, config), "", "node", "-e", script, url); got != want {
			t.Errorf("%s: got\n%s\nwant\n%s", url, got, want)
		}
	}
}
