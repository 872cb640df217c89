package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/client"
)

const (
	progressPoll   = time.Second
	progressRepeat = 10 * time.Second // when there is no news
)

// every calls do in the background, each time after a pause, until stop is called.
func every(ctx context.Context, pause time.Duration, do func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
				do(ctx)
			}
		}
	})
	return func() {
		cancel()
		wg.Wait()
	}
}

// showProgress says what the cluster is waiting for, on standard error, until
// stop is called. A change that is quick prints nothing.
func showProgress(c *cli.Context, api *client.Client, doing string) (stop func()) {
	began := time.Now()
	var said string
	var saidAt time.Time
	return every(c.Context, progressPoll, func(ctx context.Context) {
		news := pollProgress(ctx, api)
		if ctx.Err() == nil && (news != said || time.Since(saidAt) >= progressRepeat) {
			remark(c, "%s, %s so far: %s.", doing, time.Since(began).Round(time.Second), news)
			said, saidAt = news, time.Now()
		}
	})
}

func pollProgress(ctx context.Context, api *client.Client) string {
	ctx, cancel := context.WithTimeout(ctx, 2*progressPoll)
	defer cancel()
	cluster, err := api.Nodes(ctx)
	if err != nil {
		return "no node says how it is going"
	}
	if cluster.Leader == "" {
		return "there is no leader"
	}
	news := []string{cluster.Leader + " leads"}
	for _, node := range cluster.Nodes {
		name := nodeLabel(cluster, node)
		switch {
		case node.Health != "alive":
			news = append(news, name+" has "+node.Health)
		case node.Role == "waiting":
			news = append(news, name+" is waiting to join")
		case node.Role == "nonvoter" && node.Lag > 0:
			news = append(news, fmt.Sprintf("%s is %d entries behind", name, node.Lag))
		}
	}
	return strings.Join(news, "; ")
}
