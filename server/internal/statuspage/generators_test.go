package statuspage_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/server/servertest"
)

func TestTheFullestOfManyGeneratorsLeadsThePage(t *testing.T) {
	t.Parallel()
	chromium, clock := findChromium(t), newLateClock(time.Hour)
	c := servertest.Start(t, 1, onLocalhost, clock.option)
	api := c.Client()
	for i := range 297 {
		if _, err := api.CreateSequence(t.Context(), fmt.Sprintf("tenant%03d.orders", i), client.SequenceConfig{}); err != nil {
			t.Fatal(err)
		}
	}
	long := "z" + strings.Repeat("W", 127)
	for _, request := range []string{
		"PUT /v1/sequences/" + long + "?max=1000",
		"POST /v1/sequences/" + long + "/advance?past=996",
		"PUT /v1/sequences/archived?max=10",
		"POST /v1/sequences/archived/advance?past=10",
		"DELETE /v1/sequences/archived",
		"PUT /v1/sequences/tickets?max=105000",
		"POST /v1/sequences/tickets/blocks?size=1",
	} {
		admin(t, c, request)
	}
	clock.catchUp()
	admin(t, c, "POST /v1/sequences/tickets/blocks?size=10000")
	b := openBrowser(t, chromium)
	b.do(chromedp.Navigate(c.URLs()[0]))

	b.sees("notices", `^The sequence zW+ is 99.6% used. The sequence tickets is 9.5% used, and runs out in 9 hours.$`)
	b.expect("document.title", "^Needs attention")
	b.sees("generators", `^zW+ sequence · 1 to 1,000 99.6% 996 4 – tickets .* 9 hours tenant000`)
	b.sees("generators-count", "^10 of 300,")
	// All of the first row is on the screen at once, with nothing to scroll sideways.
	b.onBothScreens(func() {
		b.expect(`String([...document.querySelector("#generators tr").cells].every(cell =>
		cell.getBoundingClientRect().right <= innerWidth && cell.scrollWidth <= cell.clientWidth))`, "true")
	})
	b.photograph("many")

	for _, rows := range []int{100, 190, 280} {
		b.do(chromedp.Click(chromedp.CSS("#more")))
		b.expect(`String(document.getElementById("generators").rows.length)`, fmt.Sprintf("^%d$", rows))
	}
	b.do(chromedp.Click(chromedp.CSS("#more")))
	b.sees("generators", `tenant296.orders [^%]*% [^%]* archived retired [^%]*%[^%]*$`)
	b.expect(`String(document.querySelectorAll("#generators .retired .bad").length)`, "^0$")
	b.expect(`String(document.getElementById("more").hidden)`, "true")

	b.submit("filter", " tenant29")
	b.sees("generators-count", "^7 of 7,")
	b.sees("generators", "^tenant290")
	b.sees("notices", "99.6% used")
	b.submit("filter", "<b>*")
	b.sees("generators-note", `^No name starts with “<b>\*”.$`)
}

func TestTheDecoderAnswersWhatWasLastAsked(t *testing.T) {
	t.Parallel()
	const ulid, ulidTime = "01ARZ3NDEKTSV4RRFFQ69G5FAV", "ulid time 2016-07-30T23:54:10.259Z"
	chromium := findChromium(t)
	c := servertest.Start(t, 1, onLocalhost)
	admin(t, c, "PUT /v1/snowflakes/posts?epoch=2020-01-01")
	id := admin(t, c, "POST /v1/snowflakes/posts/ids").IDs[0]
	made := admin(t, c, "GET /v1/snowflakes/posts/ids/"+id).Time
	node := startProxy(t, c.URLs()[0])
	b := openBrowser(t, chromium)
	b.do(chromedp.Navigate(node.URL))
	b.sees("decode", "Decode an ID")

	b.submit("value", id)
	b.sees("decoded", "^read as posts format snowflake time "+made)

	b.choose("snowflakes/posts")
	b.submit("value", ulid)
	b.sees("decoded", ulidTime)

	admin(t, c, "PUT /v1/snowflakes/comments")
	b.do(chromedp.Focus(chromedp.CSS("#layout")))
	b.expect(`document.getElementById("snowflakes").textContent + " " + document.getElementById("layout").value`, "^commentsposts snowflakes/posts$")

	release := node.hold("/v1/snowflakes/posts/ids/")
	b.submit("value", id)
	b.submit("value", ulid)
	b.sees("decoded", ulidTime)
	release()
	b.eval(fmt.Sprintf(`fetch("v1/snowflakes/posts/ids/%s").then(r => r.text())`, id)) // gives the slow answer time to arrive
	b.sees("decoded", ulidTime)

	b.choose("")
	for _, c := range []struct{ typed, complaint string }{
		{"  ", "^That is not an ID"},
		{id, "^A number does not say which snowflake made it"},
		{".", "^That is not an ID"},
		{"a b/../c?", `^"a b/../c\?" is not a UUID`},
		{"..", "^That is not an ID"},
		{"<img src=x>", `^"<img src=x>" is not a UUID`},
	} {
		b.submit("value", c.typed)
		b.sees("decode-error", c.complaint)
	}
}
