package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"time"
)

// namePatience is far longer than DNS takes to learn of a new container.
const namePatience = 5 * time.Minute

// awaitName waits until the host of --advertise resolves, or ctx ends.
func awaitName(ctx context.Context, host string, lookUp func(context.Context, string) ([]netip.Addr, error), logger *slog.Logger) error {
	giveUp := time.Now().Add(namePatience)
	for tries := 0; ; tries++ {
		_, err := lookUp(ctx, host)
		switch {
		case err == nil || ctx.Err() != nil:
			return nil
		case time.Now().After(giveUp):
			return fmt.Errorf("--advertise has not resolved in %v: %w", namePatience, err)
		case tries%30 == 0:
			logger.Warn("waiting for the name of --advertise to resolve", "error", err)
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
}
