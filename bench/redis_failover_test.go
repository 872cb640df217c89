package main

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ticketd/ticketd/bench/internal/servers"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server"
	"github.com/ticketd/ticketd/server/servertest"
)

// `make redis-clients` runs this. It takes too long for every change.
func TestEveryRedisLibrary(t *testing.T) {
	if os.Getenv("EVERY_REDIS_LIBRARY") == "" {
		t.Skip("run `make redis-clients`")
	}
	host := testkit.Must(servers.NewHost(t.Context(), testkit.Must(findRoot())(t), t.TempDir(), defaultPort+1200, false))(t)
	defer host.Close()
	for name, test := range map[string]func(*testing.T, *lab){"killed": leaderIsKilled,
		"cut off": leaderIsCutOff, "frozen": sequenceIsFrozen} {
		t.Run(name, func(t *testing.T) {
			defer host.Reset()
			test(t, &lab{Host: host})
		})
	}
}

var everyRedisLibrary = slices.Concat(servers.RedisLibraries, servers.MoreRedisLibraries)

// startEveryApp returns once they all count. It starts one at a time, so that none times out while the others load.
func startEveryApp(t *testing.T, l *lab, settings servers.RedisSettings) (apps []*servers.RedisApp) {
	for _, library := range everyRedisLibrary {
		app := testkit.Must(l.RedisApp(library, settings))(t)
		if err := app.AwaitCounting(time.Time{}); err != nil {
			t.Fatal(err)
		}
		apps = append(apps, app)
	}
	return apps
}

// In this test and the next, the leader is also the first Sentinel.
func leaderIsKilled(t *testing.T, l *lab) {
	cluster := testkit.Must(l.startForRedisApps(false))(t)
	leader, _, err := roles(cluster)
	if err != nil {
		t.Fatal(err)
	}
	apps := startEveryApp(t, l, cluster.RedisSettings(leader))
	t.Log(everyRedisLibrary, testkit.Must(strike(cluster, leader, syscall.SIGKILL, apps, invoiceSet{}))(t))
}

// The nodes run inside the test, where their network can be cut without root. They check tokens.
func leaderIsCutOff(t *testing.T, l *lab) {
	token := strings.Repeat("secret", 8)
	var peers testkit.Switch
	cluster := servertest.Start(t, 3, func(config *server.Config) {
		config.SentinelName, config.Cluster.Network = "mymaster", peers.Cable()
		config.Secrets.AdminTokenFile = testkit.SecretFile(t, token)
	})
	testkit.Must(l.Command("sequence", "create", "invoices", "--partitioned", "--redis-prefix", "invoice:",
		"--addr", cluster.Config(0).HTTPAddr, "--token", token))(t)
	leader, settings := cluster.Leader(), servers.RedisSettings{Password: token}
	for i := range 3 {
		settings.Sentinels = append(settings.Sentinels, cluster.Config((leader+i)%3).RESPAddr)
	}
	apps := startEveryApp(t, l, settings)

	cut := time.Now()
	cluster.Config(cluster.Leader()).Cluster.Network.(*testkit.Cable).Cut()
	t.Log(everyRedisLibrary, testkit.Must(awaitRecovery(apps, cut, invoiceSet{}))(t))
}

// Every program must meet an error, and none may take a refusal for a number.
func sequenceIsFrozen(t *testing.T, l *lab) {
	cluster := testkit.Must(l.startForRedisApps(false))(t)
	apps := startEveryApp(t, l, cluster.RedisSettings(0))
	testkit.Must(cluster.Shell("ticketd sequence freeze invoices"))(t)
	for _, app := range apps {
		if err := app.AwaitError("frozen"); err != nil {
			t.Error(err)
		}
	}
	testkit.Must(cluster.Shell("ticketd sequence resume invoices"))(t)
	testkit.Must(awaitRecovery(apps, time.Now(), invoiceSet{}))(t)
}
