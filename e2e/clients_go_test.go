package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/testkit"
)

// stepArgs has the arguments of all the client's verbs.
type stepArgs struct {
	Addresses                               []string
	Token, CA                               string
	TimeoutMS                               int64 `json:"timeout_ms"`
	ReserveMS                               int64 `json:"reserve_ms"`
	Name, Partition, Key, Alias, Code, Text string
	Size                                    int64
	Count, Callers                          int
	Fields                                  map[string]int64
	ID                                      *int64 `json:"id,string"`
	Prefix, Tenant                          string
	Since, Until                            time.Time
	Config                                  *client.SequenceConfig
}

type stepResult map[string]any

type goDriver struct {
	client   *client.Client
	counters map[string]*client.Counter
}

func startGoDriver(t *testing.T) driver {
	d := &goDriver{counters: map[string]*client.Counter{}}
	return func(verb string, text []byte) []byte {
		var args stepArgs
		if err := json.Unmarshal(text, &args); err != nil {
			t.Fatal(err)
		}
		result, err := d.do(t, verb, args)
		if err != nil {
			result = stepResult{"error": errorCode(err), "message": err.Error(), "drawn": result["drawn"]}
		}
		return testkit.Must(json.Marshal(result))(t)
	}
}

func (d *goDriver) do(t *testing.T, verb string, a stepArgs) (stepResult, error) {
	c, ctx := d.client, t.Context()
	switch verb {
	case "connect":
		var err error
		d.client, err = client.New(a.Addresses, client.WithToken(a.Token), client.WithCACert(a.CA), client.WithTimeout(milliseconds(a.TimeoutMS)))
		if err != nil {
			return stepResult{"error": "bad_options"}, nil
		}
		t.Cleanup(d.client.Close)
	case "close":
		c.Close()
	case "counter":
		d.counters[a.Name] = c.CounterWith(a.Name, client.CounterOptions{Reserve: milliseconds(a.ReserveMS), Create: a.Config})
	case "drop_counter":
		c.DropCounter(a.Name)
	case "next":
		return d.next(ctx, a)
	case "ensure_sequence":
		s, err := c.EnsureSequence(ctx, a.Name, *a.Config)
		return stepResult{"start": fmt.Sprint(s.Start), "max": fmt.Sprint(s.Max)}, err
	case "block":
		b, err := c.Block(ctx, a.Name, client.BlockRequest{Size: a.Size, Partition: a.Partition, IdempotencyKey: a.Key})
		return stepResult{
			"first": fmt.Sprint(b.First), "last": fmt.Sprint(b.Last), "all": decimals(slices.Collect(b.All())),
			"first_formatted": b.FirstFormatted, "last_formatted": b.LastFormatted,
		}, err
	case "formatted_ids":
		ids, formatted, err := c.FormattedIDs(ctx, a.Name, a.Count)
		return stepResult{"ids": decimals(ids), "formatted": formatted}, err
	case "parse":
		partition, id, err := c.ParseFormattedFor(ctx, a.Name, a.Tenant, a.Text)
		return stepResult{"id": fmt.Sprint(id), "partition": partition}, err
	case "ledger":
		return d.ledger(ctx, a)
	case "ids":
		ids, err := c.IDs(ctx, a.Name, a.Count)
		return stepResult{"ids": decimals(ids)}, err
	case "snowflake_ids":
		ids, err := c.SnowflakeIDs(ctx, a.Name, a.Count, a.Fields)
		return stepResult{"ids": decimals(ids)}, err
	case "codes":
		codes, err := c.Codes(ctx, a.Name, a.Count)
		return stepResult{"codes": codes}, err
	case "claim_alias":
		canonical, err := c.ClaimAlias(ctx, a.Name, client.AliasRequest{Alias: a.Alias, IdempotencyKey: a.Key})
		return stepResult{"canonical": canonical}, err
	case "look_up_code":
		status, err := c.LookUpCode(ctx, a.Name, a.Code)
		return stepResult{"canonical": status.Canonical, "used": status.Used, "valid": status.Valid}, err
	default:
		t.Fatalf("there is no verb %q", verb)
	}
	return stepResult{}, nil
}

func (d *goDriver) ledger(ctx context.Context, a stepArgs) (stepResult, error) {
	firsts, keys := []string{}, []string{}
	filter := client.LedgerFilter{Partition: a.Partition, Key: a.Key, ID: a.ID, Prefix: a.Prefix, Since: a.Since, Until: a.Until}
	for row, err := range d.client.Ledger(ctx, a.Name, filter) {
		if err != nil {
			return nil, err
		}
		firsts = append(firsts, fmt.Sprint(row.First))
		keys = append(keys, cmp.Or(row.Key, row.Skipped))
	}
	return stepResult{"firsts": firsts, "keys": keys}, nil
}

// next has each caller draw its count, or up to its first error.
func (d *goDriver) next(ctx context.Context, a stepArgs) (stepResult, error) {
	if a.TimeoutMS > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, milliseconds(a.TimeoutMS))
		defer cancel()
	}
	callers := max(a.Callers, 1)
	drawn, errs := make([][]string, callers), make([]error, callers)
	var all sync.WaitGroup
	for i := range callers {
		all.Go(func() {
			for range a.Count {
				var id int64
				if id, errs[i] = d.counters[a.Name].Next(ctx); errs[i] != nil {
					return
				}
				drawn[i] = append(drawn[i], fmt.Sprint(id))
			}
		})
	}
	all.Wait()
	return stepResult{"drawn": drawn}, cmp.Or(errs...)
}

func milliseconds(count int64) time.Duration { return time.Duration(count) * time.Millisecond }

func decimals(ids []int64) (texts []string) {
	for _, id := range ids {
		texts = append(texts, fmt.Sprint(id))
	}
	return texts
}

// errorCode gives an error the name that it has in all languages.
func errorCode(err error) string {
	for _, known := range []struct {
		err  error
		code string
	}{
		{client.ErrClosed, "closed"}, {client.ErrWentBack, "went_back"}, {client.ErrUnavailable, "unavailable"},
		{client.ErrOutcomeUnknown, "outcome_unknown"}, {client.ErrRetired, "retired"}, {client.ErrConflict, "conflict"},
	} {
		if errors.Is(err, known.err) {
			return known.code
		}
	}
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		return refusal.Code
	}
	return ""
}
