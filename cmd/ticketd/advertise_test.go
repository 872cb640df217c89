package main

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestANodeWaitsForItsName(t *testing.T) {
	for _, c := range []struct {
		name                       string
		resolves, stopped, returns time.Duration
		fails                      bool
	}{
		{"at once", 0, time.Hour, 0, false},
		{"late", 40 * time.Second, time.Hour, 40 * time.Second, false},
		{"never", time.Hour, time.Hour, namePatience + time.Second, true},
		{"stopped meanwhile", time.Hour, 1500 * time.Millisecond, 1500 * time.Millisecond, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), c.stopped)
			defer cancel()
			var log strings.Builder
			start := time.Now()
			err := awaitName(ctx, "pod", func(context.Context, string) ([]netip.Addr, error) {
				if time.Since(start) < c.resolves {
					return nil, errors.New("no such host")
				}
				return nil, nil
			}, slog.New(slog.NewTextHandler(&log, nil)))
			if took := time.Since(start); took != c.returns || (err != nil) != c.fails || strings.Contains(log.String(), "no such host") != (c.resolves > 0) {
				t.Errorf("%s: after %v: %v; logged %q", c.name, took, err, log.String())
			}
		})
	}
}
