package main

import (
	"cmp"
	"fmt"
	"syscall"
	"time"

	"github.com/ticketd/ticketd/bench/internal/report"
	"github.com/ticketd/ticketd/bench/internal/servers"
)

func init() {
	register(suite{
		name: "sentinel", order: 45, title: "Redis clients that lose the leader", run: runSentinel, onDemand: true,
		method: "Four programs in bench/redisapps take numbers through Sentinel, each with another library and a time-out of 500 ms, " +
			"while the leader is killed (`SIGKILL`) or hangs (`SIGSTOP`). The pause is the longest time in which a program gets no number. " +
			"Every node is a Sentinel, so in the worse case the program also loses the Sentinel that it asks first.",
	})
}

// redisTimeout is the longest time-out that the programs set.
const redisTimeout = 500 * time.Millisecond

// A sentinelFault is one way for a Redis client to lose the leader.
type sentinelFault struct {
	name     string
	signal   syscall.Signal
	sentinel bool // the leader is also the client's first Sentinel
}

var sentinelFaults = []sentinelFault{
	{"killed", syscall.SIGKILL, false}, {"killed with its Sentinel", syscall.SIGKILL, true},
	{"hung", syscall.SIGSTOP, false}, {"hung with its Sentinel", syscall.SIGSTOP, true},
}

func runSentinel(l *lab) error {
	cluster, err := l.startForRedisApps(false)
	if err != nil {
		return err
	}
	seen := invoiceSet{}
	var contenders []*contender
	for _, fault := range sentinelFaults {
		contenders = append(contenders, newContender("Leader "+fault.name, nil, func(row *report.Row) error {
			pauses, err := l.loseMaster(cluster, fault, seen)
			for i, pause := range pauses {
				row.Add(pauseOf(servers.RedisLibraries[i]), milliseconds(pause))
			}
			return err
		}))
	}
	if err := l.inTurns(contenders...); err != nil {
		return err
	}
	for i, fault := range sentinelFaults {
		limit := time.Second
		if fault.signal == syscall.SIGSTOP {
			limit += redisTimeout
		}
		for _, library := range servers.RedisLibraries {
			l.Under(fmt.Sprintf("Pause of %s, leader %s, ms", library, fault.name), milliseconds(limit), contenders[i].Of(pauseOf(library)))
		}
	}
	return nil
}

func pauseOf(library string) report.Metric { return report.Metric(library + ", ms") }

func (l *lab) startForRedisApps(secure bool) (*servers.Ticketd, error) {
	cluster, err := l.Ticketd(servers.TicketdConfig{Nodes: 3, Secure: secure, Flags: []string{"--sentinel-name", "mymaster"}})
	if err != nil {
		return nil, err
	}
	return cluster, cluster.Create("sequences/invoices", `{"partitioned": true, "redis_prefix": "invoice:"}`)
}

// loseMaster returns the pause of each of the libraries.
func (l *lab) loseMaster(cluster *servers.Ticketd, fault sentinelFault, seen invoiceSet) ([]time.Duration, error) {
	leader, followers, err := roles(cluster)
	if err != nil {
		return nil, err
	}
	var apps []*servers.RedisApp
	for _, library := range servers.RedisLibraries {
		settings := cluster.RedisSettings(followers[0])
		if fault.sentinel {
			if settings = cluster.RedisSettings(leader); library == "go-redis" { // it keeps to no order, and learns of the others
				settings.Sentinels = settings.Sentinels[:1]
			}
		}
		app, err := l.RedisApp(library, settings)
		if err != nil {
			return nil, err
		}
		apps = append(apps, app)
	}
	return strike(cluster, leader, fault.signal, apps, seen)
}

// strike signals a node once the programs count, and waits until each counts again. Then it
// stops them, checks their numbers and mends the cluster.
func strike(cluster *servers.Ticketd, node int, signal syscall.Signal, apps []*servers.RedisApp, seen invoiceSet) (pauses []time.Duration, err error) {
	if err := awaitCounting(apps, time.Time{}); err != nil {
		return nil, err
	}
	victim, struck := cluster.Nodes[node], time.Now()
	if err := victim.Signal(signal); err != nil {
		return nil, err
	}
	pauses, err = awaitRecovery(apps, struck, seen)
	if err != nil {
		return nil, err
	}
	if signal == syscall.SIGSTOP {
		err = victim.Signal(syscall.SIGCONT)
	} else {
		victim.Stop()
		err = victim.Start()
	}
	return pauses, cmp.Or(err, cluster.AwaitHealthy())
}

// awaitRecovery waits until each program counts again after a fault. Then it stops them, and checks their numbers.
func awaitRecovery(apps []*servers.RedisApp, fault time.Time, seen invoiceSet) (pauses []time.Duration, err error) {
	if err := awaitCounting(apps, fault.Add(time.Second)); err != nil {
		return nil, err
	}
	for _, app := range apps {
		app.Stop()
		invoices, _ := app.Output()
		if err := seen.add(invoices); err != nil {
			return nil, fmt.Errorf("%s: %w", app.Library, err)
		}
		pauses = append(pauses, longestPause(invoices, fault))
	}
	return pauses, nil
}

func awaitCounting(apps []*servers.RedisApp, after time.Time) error {
	for _, app := range apps {
		if err := app.AwaitCounting(after); err != nil {
			return err
		}
	}
	return nil
}

func longestPause(invoices []servers.Invoice, from time.Time) (longest time.Duration) {
	for _, invoice := range invoices {
		if invoice.At.After(from) {
			longest, from = max(longest, invoice.At.Sub(from)), invoice.At
		}
	}
	return longest
}

// An invoiceSet holds the numbers that were issued, without their times.
type invoiceSet map[servers.Invoice]bool

func (s invoiceSet) add(invoices []servers.Invoice) error {
	for _, invoice := range invoices {
		if invoice.Number < 1 {
			return fmt.Errorf("%s was given %d, which is no number of the sequence", invoice.Key, invoice.Number)
		}
		invoice.At = time.Time{}
		if s[invoice] {
			return fmt.Errorf("%s was given %d twice", invoice.Key, invoice.Number)
		}
		s[invoice] = true
	}
	return nil
}
