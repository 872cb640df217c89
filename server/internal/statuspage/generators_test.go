package statuspage_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/servertest"
)

func TestTheMostUrgentOfManyGeneratorsLeadsThePage(t *testing.T) {
	t.Parallel()
	chromium, clock := findChromium(t), newLateClock(time.Hour)
	c := servertest.Start(t, 1, onLocalhost, clock.option)
	api := c.Client()
	for i := range 297 {
		// Each is idle, and fuller than the busy one.
		testkit.Must(api.CreateSequence(t.Context(), fmt.Sprintf("tenant%03d.orders", i), client.SequenceConfig{}))(t)
		advance := fmt.Sprintf("POST /v1/sequences/tenant%03d.orders/advance?past=4700000000000000000", i)
		if err := testkit.Send(t, c.URLs()[0], advance).Decode(new(reply)); err != nil {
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
		// The focus is on the first new row, and that is on the screen.
		b.expect(`(e => e.sectionRowIndex + " " + (r => r.top >= 0 && r.top < innerHeight)(e.getBoundingClientRect()))(document.activeElement)`,
			fmt.Sprintf("^%d true$", rows-90))
	}
	b.do(chromedp.Click(chromedp.CSS("#more")))
	b.sees("generators", `tenant296.orders [^%]*% [^%]* archived retired [^%]*%[^%]*$`)
	b.expect(`String(document.querySelectorAll("#generators .retired .bad").length)`, "^0$")
	b.expect(`String(document.getElementById("more").hidden)`, "true")

	b.submit("filter", " NANT29")
	b.sees("generators-count", "^7 of 7,")
	b.sees("generators", "^tenant290")
	b.sees("notices", "99.6% used")
	b.submit("filter", "<b>*")
	b.sees("generators-none", `^No name contains “<b>\*”.$`)
}
