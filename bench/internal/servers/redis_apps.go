package servers

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// These libraries have a program in bench/redisapps.
var (
	RedisLibraries = []string{"redis-py", "ioredis", "node-redis", "go-redis"}
	// MoreRedisLibraries need Java, PHP and Ruby. Their programs use no TLS, and wait long for a node that hangs.
	MoreRedisLibraries = []string{"Jedis", "Lettuce", "Spring", "phpredis", "predis", "redis-rb"}
)

// ErrNoRedisClients says how to get what those programs need.
var ErrNoRedisClients = errors.New("run `scripts/redis-clients.sh DIR`, and set REDIS_CLIENTS to that directory")

// RedisSettings are all that such a program is told.
type RedisSettings struct {
	Sentinels        []string
	Proxy            string // if set, ioredis and node-redis connect here and use no Sentinel
	Password, CAFile string
}

// RedisSettings returns those for this cluster, with one node first among the Sentinels.
func (c *Ticketd) RedisSettings(first int) RedisSettings {
	settings := RedisSettings{Password: c.Endpoints[0].Token}
	for i := range c.RESPAddrs {
		settings.Sentinels = append(settings.Sentinels, c.RESPAddrs[(first+i)%len(c.RESPAddrs)])
	}
	if c.tls != nil {
		settings.CAFile = filepath.Join(filepath.Dir(c.Nodes[0].Dir), "tls-cert")
	}
	return settings
}

// A RedisApp is a running program that takes invoice numbers.
type RedisApp struct {
	*Process
	Library string
	host    *Host
}

// An Invoice is one number that a RedisApp got.
type Invoice struct {
	At     time.Time
	Key    string
	Number int64
}

// RedisApp starts the program of one of those libraries.
func (h *Host) RedisApp(library string, settings RedisSettings) (*RedisApp, error) {
	installed, apps := os.Getenv("REDIS_CLIENTS"), filepath.Join(h.root, "bench", "redisapps")
	if installed == "" {
		return nil, ErrNoRedisClients
	}
	command := []string{"env", "NODE_PATH=" + filepath.Join(installed, "node_modules"), "SENTINELS=" + strings.Join(settings.Sentinels, ","),
		"PROXY=" + settings.Proxy, "PASSWORD=" + settings.Password, "CA_FILE=" + settings.CAFile}
	switch library {
	case "redis-py":
		command = append(command, filepath.Join(installed, "bin", "python"), filepath.Join(apps, "redis_py.py"))
	case "go-redis":
		binary, err := h.build("bench", "./redisapps/goredis")
		if err != nil {
			return nil, err
		}
		command = append(command, binary)
	case "Jedis", "Lettuce", "Spring":
		classes := filepath.Join(installed, "java")
		command = append(command, "java", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-classpath", classes+":"+classes+"/*", "With"+library)
	case "phpredis", "predis":
		command = append(command, "php", filepath.Join(apps, library+".php"))
	case "redis-rb":
		command = append(command, "ruby", filepath.Join(apps, "redis-rb.rb"))
	default:
		command = append(command, "node", filepath.Join(apps, library+".cjs"))
	}
	dir, err := h.TempDir(library)
	if err != nil {
		return nil, err
	}
	app := &RedisApp{h.newProcess(dir, command...), library, h}
	return app, app.Start()
}

// Output returns the numbers so far, and the lines that report an error.
func (a *RedisApp) Output() (invoices []Invoice, errs []string) {
	log, _ := os.ReadFile(a.Dir + ".log") // without it there are no numbers, which every caller waits for
	for line := range strings.Lines(string(log)) {
		var invoice Invoice
		var ms int64
		if _, err := fmt.Sscanf(line, "%d %s %d\n", &ms, &invoice.Key, &invoice.Number); err == nil && strings.HasSuffix(line, "\n") {
			invoice.At = time.UnixMilli(ms)
			invoices = append(invoices, invoice)
		} else if strings.Contains(line, "error: ") {
			errs = append(errs, line)
		}
	}
	return invoices, errs
}

// AwaitCounting waits until the program has got, after the given time, more numbers than
// can have been on their way.
func (a *RedisApp) AwaitCounting(after time.Time) error {
	const enough = 20
	return a.host.await(a.Library, []*Process{a.Process}, func() error {
		invoices, errs := a.Output()
		if len(invoices) >= enough && invoices[len(invoices)-enough].At.After(after) {
			return nil
		}
		return fmt.Errorf("it is not counting; its last errors: %q", errs[max(len(errs)-3, 0):])
	})
}

// AwaitError waits until the program has met an error with this text.
func (a *RedisApp) AwaitError(text string) error {
	return a.host.await(a.Library, []*Process{a.Process}, func() error {
		_, errs := a.Output()
		if !strings.Contains(strings.Join(errs, ""), text) {
			return fmt.Errorf("it has met no error with %q; its last errors: %q", text, errs[max(len(errs)-3, 0):])
		}
		return nil
	})
}
