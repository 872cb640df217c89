package statuspage_test

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/ticketd/ticketd/internal/testkit"
)

// A browser is one tab of a headless Chromium.
type browser struct {
	t     *testing.T
	ctx   context.Context
	width int64
}

// findChromium skips the test on a machine that has none.
func findChromium(t *testing.T) string {
	for _, name := range []string{os.Getenv("CHROMIUM"), "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return testkit.Tool(t, "chromium")
}

// The widths of the screens on which everything is checked.
const desktop, phone = 1200, 390

// reboundName is a domain that the browser resolves to the nodes under test.
const reboundName = "rebound.test"

// openBrowser starts a browser that can reach nothing but 127.0.0.1.
func openBrowser(t *testing.T, chromium string, more ...chromedp.ExecAllocatorOption) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium), chromedp.DisableGPU, chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // as root it starts in no other way
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP "+reboundName+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(options, more...)...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := &browser{t: t, ctx: ctx}
	b.resize(desktop)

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

// expect waits until a script gives a string that matches.
func (b *browser) expect(script, pattern string) {
	b.t.Helper()
	testkit.Eventually(b.t, func() error {
		if text := b.eval(script); !regexp.MustCompile(pattern).MatchString(text) {
			return fmt.Errorf("at %d px, %s gives %q, not %s", b.width, script, text, pattern)
		}
		return nil
	})
}

// onBothScreens runs a check on a desktop and on a phone. On neither may the page be wider than the screen.
func (b *browser) onBothScreens(check func()) {
	b.t.Helper()
	for i := range 2 {
		if i > 0 {
			b.resize(desktop + phone - b.width)
		}
		check()
		b.expect(`(e => e.scrollWidth - e.clientWidth + " px too wide")(document.documentElement)`, "^0 ")
	}
}

func (b *browser) resize(width int64) {
	b.width = width
	b.do(chromedp.EmulateViewport(width, 800))
}

// sees waits until an element is visible on both screens and its text, with single spaces, matches.
func (b *browser) sees(id, pattern string) {
	b.t.Helper()
	b.onBothScreens(func() {
		b.t.Helper()
		b.expect(fmt.Sprintf(`(e => e.checkVisibility() ? e.innerText.replace(/\s+/g, " ").trim() : "(hidden)")(document.getElementById(%q))`, id), pattern)
	})
}

// signIn gives the page a token, in place of any that it has.
func (b *browser) signIn(token string) {
	b.t.Helper()
	b.expect(`(document.getElementById("forget").hidden || document.getElementById("forget").click(), document.title)`, "^Locked")
	b.submit("token", token)
}

// trusting makes a browser accept one certificate, and no other that it would refuse.
func trusting(t *testing.T, certPath string) chromedp.ExecAllocatorOption {
	block, _ := pem.Decode(testkit.Must(os.ReadFile(certPath))(t))
	key := sha256.Sum256(testkit.Must(x509.ParseCertificate(block.Bytes))(t).RawSubjectPublicKeyInfo)
	return chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(key[:]))
}

var pictures = flag.String("pictures", "", "save pictures of the page in this directory; docs/status.png is a copy of desktop-overview.png")

// photograph saves the page as it is on both screens, if -pictures asks for that.
func (b *browser) photograph(name string) {
	b.t.Helper()
	if *pictures == "" {
		return
	}
	b.eval(`document.activeElement.blur(), ""`)
	for screen, width := range map[string]int64{"desktop": desktop, "phone": phone} {
		b.do(chromedp.EmulateViewport(width, 400, chromedp.EmulateScale(1.5)))
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		if err == nil {
			err = os.WriteFile(filepath.Join(*pictures, screen+"-"+name+".png"), picture, 0o644)
		}
		if err != nil {
			b.t.Fatal(err)
		}
	}
	b.resize(b.width)
}

// submit pastes a line into a field, in place of what it holds, and presses Enter.
func (b *browser) submit(id, text string) {
	b.t.Helper()
	b.expect(fmt.Sprintf(`(e => (e.focus(), e.select(), String(e === document.activeElement)))(document.getElementById(%q))`, id), "true")
	b.eval(fmt.Sprintf(`document.execCommand("insertText", false, %q), ""`, text))
	b.do(chromedp.KeyEvent("\r"))
}
