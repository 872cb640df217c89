// Goredis is an application for Redis with Sentinel, which knows nothing of ticketd.
// The programs in the directory above do the same with other libraries.
//
// It takes invoice numbers for five tenants: singly, in a transaction and in a pipeline.
// For each it prints the time in milliseconds, the key and the number. After an error it
// goes on. Its settings are the variables SENTINELS, PASSWORD and CA_FILE.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

func main() {
	options := &redis.FailoverOptions{
		MasterName: "mymaster", SentinelAddrs: strings.Split(os.Getenv("SENTINELS"), ","), Password: os.Getenv("PASSWORD"),
		ReadTimeout: 500 * time.Millisecond, MaxRetries: -1, DialerRetries: 1,
	}
	if file := os.Getenv("CA_FILE"); file != "" {
		pem, err := os.ReadFile(file)
		if err != nil {
			log.Fatal(err)
		}
		options.TLSConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		options.TLSConfig.RootCAs.AppendCertsFromPEM(pem)
	}
	client := redis.NewFailoverClient(options)
	for turn := 0; ; turn++ {
		key := func(n int) string { return fmt.Sprintf("invoice:tenant%d:2026", n%5) }
		if err := count(context.Background(), client, key(turn), key(turn+1)); err != nil {
			log.Print("error: ", err)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func count(ctx context.Context, client *redis.Client, a, b string) error {
	show := func(key string, number *redis.IntCmd) { fmt.Println(time.Now().UnixMilli(), key, number.Val()) }
	single := client.Incr(ctx, a)
	if err := single.Err(); err != nil {
		return err
	}
	show(a, single)
	for _, pipe := range []redis.Pipeliner{client.TxPipeline(), client.Pipeline()} {
		first, second := pipe.Incr(ctx, a), pipe.Incr(ctx, b)
		if _, err := pipe.Exec(ctx); err != nil {
			return err
		}
		show(a, first)
		show(b, second)
	}
	return nil
}
