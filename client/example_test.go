package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/ticketd/ticketd/client"
)

func Example() {
	ctx := context.Background()
	c, err := client.New(nil) // reads TICKETD_ADDR, such as "10.0.0.1:7400,10.0.0.2:7400,10.0.0.3:7400"
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	if _, err := c.EnsureSequence(ctx, "orders", client.SequenceConfig{Start: new(int64(1000))}); err != nil {
		log.Fatal(err)
	}
	orders := c.Counter("orders")
	for range 3 {
		id, err := orders.Next(ctx)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(id)
	}
	// Output:
	// 1000
	// 1001
	// 1002
}

// Each customer's invoices are numbered with no gaps, even if an order is handled twice.
func ExampleClient_Block_partitioned() {
	ctx := context.Background()
	c, err := client.New(nil)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	if _, err := c.CreateSequence(ctx, "invoices", client.SequenceConfig{Partitioned: true}); err != nil {
		log.Fatal(err)
	}
	for _, order := range []string{"order-17", "order-17", "order-52"} {
		block, err := c.Block(ctx, "invoices", client.BlockRequest{Partition: "customer-7", IdempotencyKey: order})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(order, "has invoice", block.First)
	}
	// Output:
	// order-17 has invoice 1
	// order-17 has invoice 1
	// order-52 has invoice 2
}

func ExampleClient_Block() {
	ctx := context.Background()
	c, err := client.New(nil)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	if _, err := c.CreateSequence(ctx, "odd-seats", client.SequenceConfig{Step: 2, Max: 9}); err != nil {
		log.Fatal(err)
	}
	for {
		block, err := c.Block(ctx, "odd-seats", client.BlockRequest{Size: 3})
		if errors.Is(err, client.ErrExhausted) {
			fmt.Println("fewer than three are left")
			return
		}
		if err != nil {
			log.Fatal(err)
		}
		for seat := range block.All() {
			fmt.Println(seat)
		}
	}
	// Output:
	// 1
	// 3
	// 5
	// fewer than three are left
}
