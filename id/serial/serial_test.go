package serial_test

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ticketd/ticketd/id/serial"
)

func Example() {
	format, _ := serial.Compile("INV-{partition}-{id:6}{check:luhn}")
	fmt.Println(format.Text("2026", 123))
	fmt.Println(format.Parse(" inv-2026-0001233\n"))
	_, _, err := format.Parse("INV-2025-0001233")
	fmt.Println(errors.Is(err, serial.ErrCheckDigit))
	// Output:
	// INV-2026-0001233 <nil>
	// 2026 123 <nil>
	// true
}

func compile(t rapid.TB, pattern string) *serial.Format {
	f, err := serial.Compile(pattern)
	if err != nil {
		t.Fatalf("%s: %v", pattern, err)
	}
	return f
}

func TestKnownTexts(t *testing.T) {
	for _, c := range []struct {
		pattern, partition string
		id                 int64
		want               string
	}{
		{"{id}{luhn}", "", 7992739871, "79927398713"},                                 // the usual example of the Luhn test
		{"{id}{luhn}", "", 411111111111111, "4111111111111111"},                       // a card number for tests
		{"49015420{id:6}{check:luhn}", "", 323751, "490154203237518"},                 // an IMEI
		{"4006381{id:5}{check:gs1}", "", 33393, "4006381333931"},                      // a GTIN-13
		{"{partition}{id:9}{check:gs1}", "10614141", 123456789, "106141411234567897"}, // an SSCC
		{"RF{check:mod97}{id}", "", 539007547034, "RF18539007547034"},                 // a creditor reference
		{"GB{check:mod97}WEST{id:14}", "", 12345698765432, "GB82WEST12345698765432"},  // an IBAN
		{"{partition}{id:4}", "2026", 7, "20260007"},
		{"{id:3}", "", 0, "000"},
		{"{id:03}", "", 12345, "12345"},
		{"№ {id}/{partition}", "a/7", 7, "№ 7/a/7"},
		{"{partition}0-0{id:19}", "0-0", math.MaxInt64, "0-00-09223372036854775807"},
	} {
		got, err := compile(t, c.pattern).Text(c.partition, c.id)
		if got != c.want || err != nil {
			t.Errorf("%s gave %q, %v; want %q", c.pattern, got, err, c.want)
		}
	}
}

func TestBadFormatsAreRefused(t *testing.T) {
	for pattern, want := range map[string]string{
		"":                                "must have {id}",
		"INV-{partition}":                 "must have {id}",
		"{partition}{id}":                 "the same text",
		"{id}{check:gs1}-{partition}":     "last field",
		"{luhn}{id}{check:mod97}":         "each once",
		"{id}{check:crc}":                 "cannot have {check:crc}",
		"{id}00{partition}":               "the same text",
		"{partition}{luhn}{id}":           "the same text",
		"{id}-{id}":                       "each once",
		"{id}{luhn}{luhn}":                "each once",
		"{partition}-{id}-{partition}":    "each once",
		"{year}-{id}":                     "cannot have {year}",
		"{{id}}":                          "cannot have {{id}",
		"{id":                             "partner",
		"id}{id}":                         "partner",
		"{id:0}":                          "from 1 to 19",
		"{id:20}":                         "from 1 to 19",
		"{id:6d}":                         "from 1 to 19",
		"{id} ":                           "space",
		"a\x00{id}":                       "control",
		"\ufeff{id}":                      "invisible",
		"\xff{id}":                        "UTF-8",
		strings.Repeat("a", 100) + "{id}": "100 bytes",
	} {
		if _, err := serial.Compile(pattern); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", pattern, err, want)
		}
	}
}

func TestBadTextsAreRefused(t *testing.T) {
	f := compile(t, "INV-{partition}-{id:6}{luhn}")
	for text, want := range map[string]string{
		"":                               "does not have the format",
		"INV--0001230":                   "does not have the format",
		"INV-2026-000123O":               "does not have the format",
		"ORD-2026-0001230":               "does not have the format",
		"INV-2026-001230":                "too few digits",
		"INV-2026-00001230":              "too many",
		"INV-2026-0001231":               "check digit",
		"INV-2026-999999999999999999990": "larger than any ID",
	} {
		if _, _, err := f.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestWhatHasNoTextIsRefused(t *testing.T) {
	_, negative := compile(t, "{id}").Text("", -1)
	_, surplus := compile(t, "{id}").Text("p", 1)
	_, missing := compile(t, "{partition}-{id}").Text("", 1)
	if got := fmt.Sprint(negative, surplus, missing); !strings.Contains(got, "negative") || !strings.Contains(got, "no place") || !strings.Contains(got, "needs a partition") {
		t.Error(got)
	}
}

// anyFormat draws fields in any order, amid text that is easy to confuse with them.
func anyFormat(t *rapid.T, fields ...string) *serial.Format {
	fields = append(fields, rapid.SampledFrom([]string{"{id}", "{id:2}", "{id:6}", "{id:19}"}).Draw(t, "id"))
	if rapid.Bool().Draw(t, "partitioned") {
		fields = append(fields, "{partition}")
	}
	text := rapid.StringMatching(`[01a -]{0,2}`)
	pattern := text.Draw(t, "text")
	for _, field := range rapid.Permutation(fields).Draw(t, "fields") {
		pattern += field + text.Draw(t, "text")
	}
	f, err := serial.Compile(strings.TrimSpace(pattern))
	if err != nil {
		t.Skip(err)
	}
	return f
}

func anyNumber(t *rapid.T, f *serial.Format) (partition string, id int64) {
	if f.Partitioned() {
		partition = rapid.OneOf(rapid.StringMatching(`[01aA -]{1,4}`), rapid.StringN(1, 8, -1)).Draw(t, "partition")
	}
	return partition, rapid.Int64Range(0, f.MaxID()).Draw(t, "id")
}

// A function that can be undone is one to one.
func TestEveryTextParsesToItsOwnNumberAndPartition(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := anyFormat(t, rapid.SampledFrom([]string{"", "{luhn}", "{check:luhn}", "{check:gs1}", "{check:mod97}"}).Draw(t, "check"))
		for range 20 {
			partition, id := anyNumber(t, f)
			text, _ := f.Text(partition, id)
			if gotPartition, got, err := f.Parse(text); gotPartition != partition || got != id || err != nil {
				t.Fatalf("%s: %q gave %q, %d, %v", f, text, gotPartition, got, err)
			}
		}
	})
}

func TestNoTwoSmallNumbersShareAText(t *testing.T) {
	partitions := strings.Split("0,1,-,a, ,00,01,10,11,1-,-1,1a,a1,1 , 1,1-1,0-0", ",")
	rapid.Check(t, func(t *rapid.T) {
		f, seen := anyFormat(t), map[string]bool{}
		for _, partition := range append(partitions, "") {
			for id := range int64(120) {
				if text, err := f.Text(partition, id); err == nil && seen[text] {
					t.Fatalf("%s gives %q twice", f, text)
				} else if err == nil {
					seen[text] = true
				}
			}
		}
		if len(seen) < 100 {
			t.Fatalf("%s gave only %d texts", f, len(seen))
		}
	})
}

func TestEverySingleWrongDigitOutsideThePartitionIsCaught(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := anyFormat(t, "{luhn}")
		partition, id := anyNumber(t, f)
		partition = strings.Map(func(r rune) rune {
			if '0' <= r && r <= '9' {
				return 'x'
			}
			return r
		}, partition)
		text, _ := f.Text(partition, id)
		for i := range len(text) {
			for digit := byte('0'); digit <= '9' && '0' <= text[i] && text[i] <= '9'; digit++ {
				typo := text[:i] + string(digit) + text[i+1:]
				if _, _, err := f.Parse(typo); (err == nil) != (typo == text) {
					t.Fatalf("%s: %q for %q gave %v", f, typo, text, err)
				}
			}
		}
	})
}

func TestAStandardCheckCatchesEverySingleWrongDigit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.SampledFrom([]string{
			"INV-{partition}-{id:6}{check:luhn}", "49{partition}{id:6}{check:gs1}",
			"RF{check:mod97}{partition}{id:6}", "{id}/{partition}{check:mod97}",
		}).Draw(t, "pattern")
		f := compile(t, pattern)
		text, _ := f.Text(rapid.StringMatching(`[0-9]{1,6}`).Draw(t, "partition"), rapid.Int64Range(0, f.MaxID()).Draw(t, "id"))
		for i := range len(text) {
			for digit := byte('0'); digit <= '9' && '0' <= text[i] && text[i] <= '9'; digit++ {
				typo := text[:i] + string(digit) + text[i+1:]
				if _, _, err := f.Parse(typo); (err == nil) != (typo == text) {
					t.Fatalf("%s: %q for %q gave %v", f, typo, text, err)
				}
			}
		}
	})
}

func TestAReferenceMayBeTypedInGroups(t *testing.T) {
	if _, id, err := compile(t, "RF{check:mod97}{id}").Parse("rf18 5390\u00a00754 7034"); id != 539007547034 || err != nil {
		t.Errorf("got %d, %v", id, err)
	}
}

func TestANumberWithNoSeparatorKeepsToItsWidth(t *testing.T) {
	f := compile(t, "{partition}{id:4}")
	if _, err := f.Text("1", 10_000); f.MaxID() != 9999 || err == nil || !strings.Contains(err.Error(), "too many digits") {
		t.Errorf("the largest ID is %d, and the next gave %v", f.MaxID(), err)
	}
	if _, _, err := f.Parse("2026+123"); err == nil || !strings.Contains(err.Error(), "does not have the format") {
		t.Errorf("a sign gave %v", err)
	}
}

func TestWhichFormatsMislead(t *testing.T) {
	for pattern, want := range map[string]bool{
		"4900{id:6}{luhn}": true, "{id}0{luhn}": true, "{partition}-1{id}{luhn}": true, "{partition}{id:4}{luhn}": true,
		"INV-{partition}-{id:6}{luhn}": false, "2026-{id}{luhn}": false, "{id}{luhn}0": false, "4900{id:6}{check:luhn}": false,
	} {
		if got := compile(t, pattern).Misleading(); got != want {
			t.Errorf("%s: got %t", pattern, got)
		}
	}
}

func TestHiddenTenants(t *testing.T) {
	const yearly, plain = "INV-{partition}-{id:6}", "INV-{id:5}"
	for _, c := range []struct {
		pattern           string
		hidden            int
		partition, tenant string
		want              string // the text of ID 250, or a part of the error
	}{
		{yearly, 1, "acme:2026", "acme", "INV-2026-000250"},
		{yearly, 1, "acme:2026:03", "acme", "INV-2026:03-000250"},
		{yearly, 2, "eu:acme:2026", "eu:acme", "INV-2026-000250"},
		{plain, 1, "acme", "acme", "INV-00250"},
		{yearly, 1, "acme", "", "lacks a part"},
		{yearly, 1, "acme:", "", "empty part"},
		{yearly, 1, ":2026", "", "empty part"},
		{plain, 1, "", "", "empty part"},
		{plain, 1, "acme:2026", "", "exactly 1"},
	} {
		f := compile(t, c.pattern).Hide(c.hidden)
		text, err := f.Text(c.partition, 250)
		if c.tenant == "" {
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%+v gave %q, %v", c, text, err)
			}
			continue
		}
		if partition, id, err := f.ParseFor(c.tenant, text); text != c.want || partition != c.partition || id != 250 {
			t.Errorf("%+v gave %q, which is read as %q, %d, %v", c, text, partition, id, err)
		}
		if _, _, err := f.Parse(text); !errors.Is(err, serial.ErrNoTenant) {
			t.Errorf("%+v with no tenant gave %v", c, err)
		}
		if _, _, err := f.ParseFor(c.tenant+":more", text); err == nil || !strings.Contains(err.Error(), "must have") {
			t.Errorf("%+v with too long a tenant gave %v", c, err)
		}
	}
}

func TestSwapsOfNeighboursAreCaughtExceptZeroAndNine(t *testing.T) {
	f := compile(t, "{id:4}{luhn}")
	for id := range int64(10_000) {
		text, _ := f.Text("", id)
		for i := range len(text) - 1 {
			pair := text[i : i+2]
			_, _, err := f.Parse(text[:i] + pair[1:] + pair[:1] + text[i+2:])
			if want := pair[0] != pair[1] && pair != "09" && pair != "90"; errors.Is(err, serial.ErrCheckDigit) != want {
				t.Fatalf("swapping %s in %s gave %v", pair, text, err)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("INV-{partition}-{id:6}{luhn}", "inv-2026-0001230 ", int64(123))
	f.Add("{id}1{luhn}/{partition}", "1218/1/", int64(0))
	f.Add("{partition} 0{id}", " 0", int64(1))
	f.Add("RF{check:mod97}{partition}{id:4}", "RF18539007547034", int64(9999))
	withoutSpaces := func(text string) string { return strings.Join(strings.Fields(text), "") }
	f.Fuzz(func(t *testing.T, pattern, text string, id int64) {
		format, err := serial.Compile(pattern)
		if err != nil {
			return
		}
		if partition, id, err := format.Parse(text); err == nil {
			if again, err := format.Text(partition, id); err != nil || !strings.EqualFold(withoutSpaces(again), withoutSpaces(text)) {
				t.Errorf("%q is read as %q and %d, whose text is %q, %v", text, partition, id, again, err)
			}
		}
		if written, err := format.Text(text, id); err == nil {
			if partition, got, err := format.Parse(written); partition != text || got != id {
				t.Errorf("%q gave %q, %d, %v", written, partition, got, err)
			}
		}
	})
}
