package client_test

import (
	"context"
	"fmt"
	"log"

	"github.com/ticketd/ticketd/client"
)

func ExampleClient_SnowflakeGenerator() {
	ctx := context.Background()
	c, err := client.New(nil) // reads TICKETD_ADDR
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	config := client.SnowflakeConfig{Layout: "twitter", Fields: map[string]int64{"datacenter": 3}}
	if _, err := c.CreateSnowflake(ctx, "posts", config); err != nil {
		log.Fatal(err)
	}
	posts, err := c.SnowflakeGenerator(ctx, "posts", client.SnowflakeOptions{})
	if err != nil {
		log.Fatal(err)
	}
	defer posts.Close()

	id, err := posts.Next(ctx, nil)
	if err != nil {
		log.Fatal(err)
	}
	_, fields, _ := posts.Layout().Decode(id)
	fmt.Println("datacenter", fields["datacenter"])
	// Output: datacenter 3
}
