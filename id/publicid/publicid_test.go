package publicid_test

import (
	"encoding/hex"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/id/alphabet"
	"github.com/ticketd/ticketd/id/ff1"
	"github.com/ticketd/ticketd/id/publicid"
)

// The AES-256 key of NIST's FF1 samples.
var key, _ = hex.DecodeString("2b7e151628aed2a6abf7158809cf4f3cef4359d8d580aa4f7f036d6f04fc6a94")

func cipher(t testing.TB) *publicid.Cipher {
	c, err := publicid.New(key)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func Example() {
	cipher, _ := publicid.New(key)
	public, _ := cipher.Encrypt(42)
	id, _ := cipher.Decrypt(public)
	fmt.Println(public, id)
	// Output: hB594XR5e4r 42
}

func TestRefusals(t *testing.T) {
	c := cipher(t)
	raw, _ := ff1.New(key, nil, 62, publicid.Length)
	spell := func(left, right uint64) string {
		return string(alphabet.Base62.Append(alphabet.Base62.Append(nil, left, 5), right, 6))
	}
	for public, want := range map[string]string{
		"":                                     "11 letters and digits",
		"hB594XR5e4":                           "11 letters and digits",
		"hB594XR5e4r0":                         "11 letters and digits",
		"hB594-R5e4r":                          "11 letters and digits",
		"hB59éR5e4r":                           "11 letters and digits",
		spell(raw.Encrypt(raw.Split(1 << 63))): "of any ID",
		spell(raw.Encrypt(330_000_000, 0)):     "of any ID", // past 2^64, and below 2^63 if that wraps
	} {
		if id, err := c.Decrypt(public); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %d, %v; want %q", public, id, err, want)
		}
	}
	if _, err := c.Encrypt(-1); err == nil {
		t.Error("a negative ID was encrypted")
	}
	if _, err := publicid.New(key[:16]); err == nil {
		t.Error("a short key was accepted")
	}
}

func TestDoesNotAllocate(t *testing.T) {
	c, buf := cipher(t), make([]byte, 0, publicid.Length)
	allocations := testing.AllocsPerRun(1000, func() {
		_, _ = c.Append(buf, 42)
		_, _ = c.Decrypt("hB594XR5e4r")
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func FuzzRoundTrip(f *testing.F) {
	f.Add(int64(0), "hB594XR5e4r")
	f.Add(int64(math.MaxInt64), "00000000000")
	c := cipher(f)
	f.Fuzz(func(t *testing.T, id int64, text string) {
		id &= math.MaxInt64
		public, _ := c.Encrypt(id)
		if back, err := c.Decrypt(public); back != id || err != nil {
			t.Fatalf("%d became %q, then %d, %v", id, public, back, err)
		}
		if id, err := c.Decrypt(text); err == nil {
			if public, _ := c.Encrypt(id); public != text {
				t.Fatalf("%q and %q both decrypt to %d", text, public, id)
			}
		}
	})
}
