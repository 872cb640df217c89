package e2e

import (
	"context"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ticketd/ticketd/internal/pgfeed/pgtest"
	"github.com/ticketd/ticketd/internal/testkit"
)

var builtJava = flag.String("java", "", "test the Java libraries that scripts/java.sh has built in this `directory`")

func needJava(t *testing.T) {
	if *builtJava == "" {
		t.Skip("make java runs this")
	}
	t.Parallel()
}

// java returns a command that runs a JVM beside the built jars, outside the checkout.
func java(t *testing.T, args ...string) *exec.Cmd {
	quickStart := []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Dfile.encoding=UTF-8"}
	cmd := exec.CommandContext(t.Context(), "java", append(quickStart, args...)...)
	cmd.Dir, cmd.Stderr = *builtJava, t.Output()
	return cmd
}

func startJavaDriver(t *testing.T) driver {
	return startDriver(t, java(t, "-classpath", "driver:dist/*", "io.github.ticketd.Driver"))
}

func TestJavaPassesTheScenarios(t *testing.T) {
	needJava(t)
	runScenarios(t, "java", startJavaDriver)
}

// Java's sockets accept a trusted certificate for any host, unless they are told otherwise.
func TestJavaChecksTheNameInACertificate(t *testing.T) {
	needJava(t)
	s := &scenario{t: t, world: &world{t: t}, drive: startJavaDriver(t), issued: map[string]bool{}}
	s.world.start("of one with TLS and tokens")
	s.world.vars["misnamed"] = strings.Replace(s.world.vars["n1"], "127.0.0.1", "localhost", 1)
	for _, line := range []string{
		`admin n1 PUT /v1/sequences/orders`,
		`connect {"env": {"TICKETD_ADDR": "$n1", "TICKETD_CA_CERT": "$ca", "TICKETD_TOKEN": "$admin"}}`,
		`block {"name": "orders"} => {"first": "1"}`,
		`connect {"addresses": ["$misnamed"], "ca": "$ca", "token": "$admin", "timeout_ms": 3600000}`,
		`block {"name": "orders"} => {"error": "unavailable"}`,
	} {
		if err := s.step(line); err != nil {
			t.Fatalf("%s\n%v", line, err)
		}
	}
}

var fencedJava = regexp.MustCompile("(?s)```java\n(.*?)```")

// A page's blocks of statements make one program, which must run against `ticketd dev`. A block that starts with an
// annotation is part of a class, like those in client/java/example.
func TestJavaRunsTheDocsExamples(t *testing.T) {
	needJava(t)
	for _, page := range []string{"README.md", "client/java/README.md"} {
		_, port := startDev(t, t.TempDir())
		var statements string
		for _, block := range fencedJava.FindAllStringSubmatch(string(testkit.Must(os.ReadFile(filepath.Join("..", page)))(t)), -1) {
			if !strings.HasPrefix(block[1], "@") {
				statements += strings.TrimPrefix(block[1], "import io.github.ticketd.*;")
			}
		}
		statements = devPort.ReplaceAllStringFunc(statements, func(p string) string {
			return strconv.Itoa(testkit.Must(strconv.Atoi(p))(t) - 7400 + port)
		})
		source := "import io.github.ticketd.*; import java.time.*; class Main { public static void main(String[] args) {\n" + statements + "}}"
		file := filepath.Join(t.TempDir(), "Main.java")
		if err := os.WriteFile(file, []byte(source), 0o600); err != nil {
			t.Fatal(err)
		}
		out, err := java(t, "-classpath", "dist/*", file).Output()
		if err != nil || !strings.HasPrefix(string(out), "1\n") {
			t.Errorf("%s: it should print the ID 1 first, and gave %q, %v", page, out, err)
		}
	}
}

func TestJavaSpringBootInsertsThroughAKilledLeader(t *testing.T) {
	needJava(t)
	server := pgtest.StartNewest(t)
	database := testkit.Must(server.CreateDatabase("SELECT 1"))(t)
	leader, followers := roles(startClusterOf(t, 3))
	leader.must("PUT", "/v1/sequences/demo?max_block=20", nil) // so that no reserve hides the failover
	shop := startShop(t, server, database, leader.url+","+followers[0].url+","+followers[1].url)

	var inserted atomic.Int64
	var buyers sync.WaitGroup
	buying, stopBuying := context.WithCancel(t.Context())
	defer buyers.Wait()
	defer stopBuying()
	for range 4 {
		buyers.Go(func() {
			for buying.Err() == nil {
				var purchases []struct{ ID int64 }
				if err := shop.call(t.Context(), "POST /purchases?items=a,b,c,d,e", &purchases); err != nil {
					t.Error(err)
					return
				}
				inserted.Add(int64(len(purchases)))
			}
		})
	}
	awaitMoreRows := func() {
		wanted := inserted.Load() + 200
		testkit.Eventually(t, func() error {
			if inserted.Load() < wanted {
				return fmt.Errorf("%d rows are inserted, of %d", inserted.Load(), wanted)
			}
			return nil
		})
	}
	awaitMoreRows()
	_ = leader.stop(syscall.SIGKILL) // it reports the signal
	awaitMoreRows()
	stopBuying()
	buyers.Wait()

	stored := testkit.Must(pgtest.Query(server.URL(database), "SELECT count(DISTINCT id) FROM purchase"))(t)
	if stored[0] != fmt.Sprint(inserted.Load()) {
		t.Errorf("the table has %s rows, and the application said that it had inserted %d", stored[0], inserted.Load())
	}

	awaitHealth(shop, "UP")
	_ = followers[0].stop(syscall.SIGKILL)
	awaitHealth(shop, "DOWN")
}

// startShop runs client/java/example, and waits until it answers.
func startShop(t *testing.T, server *pgtest.Server, database, nodes string) *process {
	addr := freeAddrs(t, 1)[0]
	host, port, _ := net.SplitHostPort(addr)
	cmd := java(t, "-jar", "example/target/shop.jar", "--ticketd.addr="+nodes, "--server.address="+host, "--server.port="+port,
		"--spring.datasource.url=jdbc:postgresql://"+net.JoinHostPort(server.Host, server.Port)+"/"+database,
		"--spring.datasource.username="+pgtest.Owner, "--spring.datasource.password="+server.Password,
		"--server.tomcat.basedir="+t.TempDir())
	cmd.Stdout = cmd.Stderr
	shop := &process{t: t, url: "http://" + addr}
	shop.run(cmd)
	t.Cleanup(func() { _ = shop.stop(syscall.SIGKILL) })

	// On a busy machine Spring takes longer to start than Eventually waits.
	for deadline := time.Now().Add(3 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
		err := shop.call(t.Context(), "GET /actuator/health", nil)
		if err == nil {
			return shop
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func awaitHealth(shop *process, status string) {
	testkit.Eventually(shop.t, func() error {
		req := testkit.Must(testkit.NewRequest(shop.t.Context(), shop.url, "GET /actuator/health/ticketd"))(shop.t)
		reply, err := testkit.Do(req)
		if err == nil && !strings.Contains(reply.Body, `"status":"`+status+`"`) {
			return fmt.Errorf("its health is %s, not %s", reply.Body, status)
		}
		return err
	})
}
