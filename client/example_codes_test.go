package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/ticketd/ticketd/client"
)

// Vouchers get random codes that are easy to read out, and a campaign gets a word of its own.
func ExampleCodeStream() {
	ctx := context.Background()
	c, err := client.New(nil) // reads TICKETD_ADDR
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	if _, err := c.CreateCodeSpace(ctx, "vouchers", client.CodeSpaceConfig{Alphabet: "crockford32", Length: 16}); err != nil {
		log.Fatal(err)
	}
	code, err := c.CodeStream("vouchers").Next(ctx)
	if err != nil {
		log.Fatal(err)
	}
	_, err = c.ClaimAlias(ctx, "vouchers", client.AliasRequest{Alias: code})
	fmt.Println(len(code), errors.Is(err, client.ErrAliasTaken))

	alias, err := c.ClaimAlias(ctx, "vouchers", client.AliasRequest{Alias: "xmas-26", IdempotencyKey: "campaign-7"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(alias)
	// Output:
	// 16 true
	// XMAS26
}
