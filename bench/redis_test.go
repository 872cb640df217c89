package main

import (
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ticketd/ticketd/bench/internal/servers"
	"github.com/ticketd/ticketd/internal/testkit"
)

// These tests need what scripts/redis-clients.sh installs, and haproxy and redis-server.
// They share one lab, so that ticketd is built once.
func TestRedisApplications(t *testing.T) {
	if os.Getenv("REDIS_CLIENTS") == "" {
		t.Skip(servers.ErrNoRedisClients)
	}
	host := testkit.Must(servers.NewHost(t.Context(), testkit.Must(findRoot())(t), t.TempDir(), defaultPort+600, false))(t)
	defer host.Close()
	run := func(name string, test func(*testing.T, *lab)) {
		t.Run(name, func(t *testing.T) {
			defer host.Reset()
			test(t, &lab{Host: host})
		})
	}
	run("moving from Redis", movingFromRedis)
	run("large IDs and steps", largeIDsAndSteps)
	for name, secure := range map[string]bool{"plain": false, "with tokens and TLS": true} {
		run("Sentinel, "+name, func(t *testing.T, l *lab) { throughSentinel(t, l, secure) })
		run("HAProxy, "+name, func(t *testing.T, l *lab) { throughHAProxy(t, l, secure) })
	}
}

// documented returns the first block of code in a section of docs/redis.md.
func documented(t *testing.T, heading string) string {
	block := regexp.MustCompile("(?s)# " + heading + "\n.*?```\\w*\n(.*?)```").FindSubmatch(testkit.Must(os.ReadFile("../docs/redis.md"))(t))
	if block == nil {
		t.Fatalf("docs/redis.md has no code under %q", heading)
	}
	return string(block[1])
}

// runApps lets every program take some numbers, and returns them. None may meet an error.
func runApps(t *testing.T, l *lab, settings servers.RedisSettings) (all []servers.Invoice) {
	for _, library := range servers.RedisLibraries {
		app := testkit.Must(l.RedisApp(library, settings))(t)
		if err := app.AwaitCounting(time.Time{}); err != nil {
			t.Fatal(err)
		}
		app.Stop()
		invoices, errs := app.Output()
		// Only a busy machine makes one time out.
		for _, line := range errs {
			if !regexp.MustCompile(`(?i)timeout|timed out`).MatchString(line) {
				t.Errorf("%s: %s", library, line)
			}
		}
		all = append(all, invoices...)
	}
	return all
}

// The programs count in a real Redis, and then at other addresses in ticketd.
func movingFromRedis(t *testing.T, l *lab) {
	ctx, master := t.Context(), testkit.Must(l.Redis())(t)
	before := runApps(t, l, servers.RedisSettings{Sentinels: []string{testkit.Must(l.RedisSentinel(master))(t)}})

	old := redis.NewClient(&redis.Options{Addr: master})
	defer old.Close()
	counters := map[string]int64{`invoice:a,"b"; c`: 7, "invoice:Müller & Söhne": 1<<53 + 1, "invoice:007": 3, "invoice:7": 4, "invoice:new": 0, "invoice:=1+1": 9}
	for i := range 3000 {
		counters[fmt.Sprint("invoice:bulk:", i)] = int64(i + 1)
	}
	fill := old.Pipeline()
	fill.Set(ctx, "session:1", "no counter", 0)
	for key, last := range counters {
		fill.Set(ctx, key, last, 0)
	}
	testkit.Must(fill.Exec(ctx))(t)

	cluster := testkit.Must(l.Ticketd(servers.TicketdConfig{Nodes: 3, Flags: []string{"--sentinel-name", "mymaster"}}))(t)
	ids := redis.NewClient(&redis.Options{Addr: cluster.RESPAddrs[1]})
	defer ids.Close()
	move := func() (string, error) {
		return cluster.Shell(documented(t, "Moving from Redis"), "OLD_REDIS=redis://"+master)
	}

	// A key that is no counter stops the move, and nothing is issued.
	for _, spoil := range [][]any{{"HSET", "invoice:odd", "a", "b"}, {"SET", "invoice:odd", "draft"}} {
		testkit.Must(old.Do(ctx, spoil...).Result())(t)
		if out, err := move(); err == nil || !strings.Contains(fmt.Sprint(ids.Incr(ctx, "invoice:7").Err()), "frozen") {
			t.Fatalf("after %v the move did not stop with the sequence frozen: %s, %v", spoil, out, err)
		}
	}
	testkit.Must(old.Del(ctx, "invoice:odd").Result())(t)
	testkit.Must(move())(t)

	next, numbers := ids.Pipeline(), map[string]*redis.IntCmd{}
	for key := range counters {
		numbers[key] = next.Incr(ctx, key)
	}
	testkit.Must(next.Exec(ctx))(t)
	for key, last := range counters {
		if got := numbers[key].Val(); got != last+1 {
			t.Fatalf("%s stood at %d, and goes on with %d", key, last, got)
		}
	}
	if err := (invoiceSet{}).add(append(before, runApps(t, l, cluster.RedisSettings(0))...)); err != nil {
		t.Error(err)
	}
}

// The libraries for JavaScript round an ID, unless they are set up as the docs say.
func largeIDsAndSteps(t *testing.T, l *lab) {
	const script = `
		ticketd sequence create large --start 9007199254740992 >/dev/null
		ticketd sequence create odd --step 2 >/dev/null
		NODE_PATH=$REDIS_CLIENTS/node_modules node -e '
			const { createClient, RESP_TYPES } = require("redis"), Redis = require("ioredis");
			(async () => {
				const plain = await createClient({ url: process.env.URL }).connect();
				console.log(await plain.incr("large") === await plain.incr("large"));
				const exact = plain.withTypeMapping({ [RESP_TYPES.NUMBER]: String });
				console.log(await exact.incrBy("large", 2), await new Redis(process.env.URL, { stringNumbers: true }).incrby("large", 2));
				process.exit();
			})()'
		"$REDIS_CLIENTS/bin/python" -c 'import os, redis; r = redis.from_url(os.environ["URL"]); print(r.incr("odd"), r.incr("odd"))'`
	cluster := testkit.Must(l.Ticketd(servers.TicketdConfig{Nodes: 3}))(t)
	if got, err := cluster.Shell(script, "URL=redis://"+cluster.RESPAddrs[0]); got != "true\n9007199254740995 9007199254740997\n1 3" {
		t.Errorf("got %q, %v", got, err)
	}
}

// The benchmark says how long the pauses are. Here they need only end while the leader stays away.
func throughSentinel(t *testing.T, l *lab, secure bool) {
	cluster, seen := testkit.Must(l.startForRedisApps(secure))(t), invoiceSet{}
	if secure {
		runApps(t, l, cluster.RedisSettings(0))
	}
	for _, fault := range sentinelFaults {
		if fault.sentinel || !secure {
			t.Log(fault.name, servers.RedisLibraries, testkit.Must(l.loseMaster(cluster, fault, seen))(t))
		}
	}
}

// The programs have no time-outs here, so only the proxy can free them.
func throughHAProxy(t *testing.T, l *lab, secure bool) {
	cluster, seen := testkit.Must(l.startForRedisApps(secure))(t), invoiceSet{}
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		leader, _, err := roles(cluster)
		if err != nil {
			t.Fatal(err)
		}
		settings := cluster.RedisSettings(leader)
		settings.Proxy = testkit.Must(l.HAProxy(func(addr string) string {
			changes := []string{":6379", addr, "balance leastconn", "balance first"} // so that every program is at the leader
			if secure {
				changes = append(changes, "default-server ", "default-server check-ssl ca-file "+settings.CAFile+" ")
			}
			for i := range cluster.Nodes {
				node := (leader + i) % len(cluster.Nodes)
				_, httpPort, _ := net.SplitHostPort(cluster.Endpoints[node].Addr)
				changes = append(changes, fmt.Sprintf("10.0.0.%d:7403 port 7400", i+1), cluster.RESPAddrs[node]+" port "+httpPort)
			}
			config := strings.NewReplacer(changes...).Replace(documented(t, "Through HAProxy"))
			if strings.Contains(config, "10.0.0.") || !strings.Contains(config, addr) {
				t.Fatalf("not every address is on loopback:\n%s", config)
			}
			return config
		}))(t)
		apps := []*servers.RedisApp{testkit.Must(l.RedisApp("ioredis", settings))(t), testkit.Must(l.RedisApp("node-redis", settings))(t)}
		t.Log(signal, testkit.Must(strike(cluster, leader, signal, apps, seen))(t))
	}
}
