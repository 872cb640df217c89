package statuspage_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/ticketd/ticketd/internal/testkit"
)

// A browser is one tab of a headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

// findChromium skips the test on a machine that has none.
func findChromium(t *testing.T) string {
	for _, name := range []string{os.Getenv("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Skip("no Chromium on PATH or in $CHROMIUM")
	return ""
}

// reboundName is a domain that the browser resolves to the nodes under test.
const reboundName = "rebound.test"

// openBrowser starts a browser that can reach nothing but 127.0.0.1.
func openBrowser(t *testing.T, chromium string) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium), chromedp.DisableGPU, chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // as root it starts in no other way
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP "+reboundName+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := &browser{t, ctx}
	b.do(chromedp.EmulateViewport(1200, 800))

	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for message, err := range messages {
			if err == nil && (message.IsException() || message.Source == "security") {
				t.Errorf("in the browser: %s", message)
			}
		}
	}()
	t.Cleanup(func() { cancel(); <-done })
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// eval returns the string that a script gives or promises.
func (b *browser) eval(script string) string {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

// sees waits until an element is visible and its text, with single spaces, matches.
func (b *browser) sees(id, pattern string) {
	b.t.Helper()
	testkit.Eventually(b.t, func() error {
		text := b.eval(fmt.Sprintf(`(e => e.checkVisibility() ? e.innerText.replace(/\s+/g, " ") : "(hidden)")(document.getElementById(%q))`, id))
		if !regexp.MustCompile(pattern).MatchString(text) {
			return fmt.Errorf("#%s reads %q, not %s", id, text, pattern)
		}
		return nil
	})
}

// submit types a line into a field, in place of what it holds.
func (b *browser) submit(id, text string) {
	b.t.Helper()
	b.eval(fmt.Sprintf(`document.getElementById(%q).value = ""`, id))
	b.do(chromedp.SendKeys(chromedp.CSS("#"+id), text+"\r"))
}
