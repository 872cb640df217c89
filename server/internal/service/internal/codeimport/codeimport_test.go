package codeimport

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/codefile"
	"github.com/ticketd/ticketd/internal/problem"
)

var base62 = fsm.CodeFormat{Alphabet: "base62", Length: 7}

// run imports text into an empty space, and returns the codes that reach the cluster.
func run(format fsm.CodeFormat, text string, options Options) (claimed []string, report Report, err error) {
	file, err := codefile.Store(strings.NewReader(text), "")
	if err != nil {
		return nil, report, err
	}
	defer file.Close()
	cluster := &emptyCluster{format: format}
	im, err := Begin(context.Background(), cluster, "links", options)
	if err == nil {
		report, err = im.Run(context.Background(), file)
	}
	return cluster.claimed, report, err
}

type emptyCluster struct {
	format  fsm.CodeFormat
	claimed []string
}

func (c *emptyCluster) Do(_ context.Context, command fsm.Command) error {
	switch command := command.(type) {
	case *fsm.GetCodeSpace:
		command.Info.Format = c.format
	case *fsm.ImportCodes:
		c.claimed = append(c.claimed, command.Codes...)
	}
	return nil
}

func (*emptyCluster) Preview(_ string, codes []string) (fsm.CodesPreview, error) {
	return fsm.CodesPreview{Used: make([]bool, len(codes)), Room: 1000}, nil
}

func (*emptyCluster) CheckDisk(_, _ int64) error { return nil }

func isRefusal(err error, detail string) bool {
	return err != nil && problem.From(err).Code == problem.Invalid && strings.Contains(err.Error(), detail)
}

func TestAFileInDoubtIsRefusedUntilAnOptionSettlesIt(t *testing.T) {
	for _, c := range []struct {
		name, file, column string
		refusal            string
		settled            Options
		want               string
	}{
		{
			"rows between two stray quotes", "pin\tnote\n7\t\"Ajar\n8\tShut\n9\tPipe 3\"\n", "pin",
			`line 3: "8" is in the column, unless quotes on this line or above it enclose a cell: set quotes=false`,
			Options{Quotes: new(false)}, "7 0000007 8 0000008 9 0000009",
		},
		{
			"stray quotes in a middle column", "n\tkey\tname\tuses\n1\taaa\t\"Tea, green\t4\n2\tbbb\tMug\t0\n3\tccc\tTray 12\"\t2\n4\tddd\tPot\t1\n", "key",
			"quotes=false", Options{Quotes: new(false)}, "aaa bbb ccc ddd",
		},
		{
			"a cell whose lines look like rows", "key,note\naaa,\"Dear all\nThanks, Kim\"\nbbb,Bye\n", "key",
			"quotes=true", Options{Quotes: new(true)}, "aaa bbb",
		},
		{
			"no header, and stray quotes that make every row CSV", "\"Ajar\taaa\tPipe 3\"\tnew\n\"Tea\tbbb\tTray 12\"\told\n", "2",
			`line 1: "aaa" is in the column`, Options{Quotes: new(false)}, "aaa bbb",
		},
		{
			"one stray quote", "n\tkey\tname\n1\taaa\t\"Tea, green\n2\tbbb\tMug\n", "key",
			"line 2: a cell opens with a quote that is never closed: close it, or set quotes=false", Options{Quotes: new(false)}, "aaa bbb",
		},
		{
			"two separators", "7|aaa|Cups, mugs, jugs\n8|bbb|Pens, inks, nibs\n", "2",
			`line 1: the cells may be separated by "," or by "|": set separator`, Options{Separator: "|"}, "aaa bbb",
		},
		{
			"a cell that reads like the header", "key,target\naaa,http://a.test/\nslug,http://b.test/\nbbb,http://c.test/\n", "slug",
			"line 1: this row is as wide as the table", Options{Column: "key"}, "aaa slug bbb",
		},
		{
			"paths", "from,to\r\n/aaa/,http://a.test/x\r\n/sale/,\"http://a.test/y,z\"\r\n", "from",
			`line 2: "/aaa/" is a URL or a path: set from_urls to take "aaa"`, Options{FromURLs: true}, "aaa sale",
		},
		{
			"URLs", "short,long\nhttps://s.test/aaa,http://a.test/x\nhttps://s.test/sale,http://a.test/y\n", "short",
			"set from_urls", Options{FromURLs: true}, "aaa sale",
		},
		{
			"URLs under a header that is not named", "short,n\ns.test/aaa,1\n", "1",
			"set from_urls", Options{FromURLs: true}, "short aaa",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, skip := range []bool{false, true} {
				claimed, _, err := run(base62, c.file, Options{Column: c.column, SkipInvalid: skip})
				if !isRefusal(err, c.refusal) || len(claimed) > 0 {
					t.Errorf("skip_invalid=%v: claimed %q, %v; want a refusal with %q", skip, claimed, err, c.refusal)
				}
			}
			if c.settled.Column == "" {
				c.settled.Column = c.column
			}
			if claimed, _, err := run(base62, c.file, c.settled); err != nil || strings.Join(claimed, " ") != c.want {
				t.Errorf("with the option: claimed %q, %v; want %s", claimed, err, c.want)
			}
		})
	}
}

func TestAFileWithoutACodeIsRefused(t *testing.T) {
	for _, c := range []struct{ file, column, want string }{
		{"n,key\n", "key", "no rows of codes"},
		{" n | key \n---+-----\n(0 rows)\n", "key", "no rows of codes"},
		{"sep=;\n", "", "the file is empty"},
		{"n,key\n1,\n2,\n", "key", "empty in every row"},
		{"n,key\n1,\n2,a b\n3,c d\n", "key", "every row would be skipped, so check column and separator; line 3"},
	} {
		if _, _, err := run(base62, c.file, Options{Column: c.column, SkipInvalid: true}); !isRefusal(err, c.want) {
			t.Errorf("%q: got %v, want %q", c.file, err, c.want)
		}
	}
}

func TestEveryRowIsReported(t *testing.T) {
	const file = "Our links\n n | key \n---+-----\n 1 | aaa\n 2 | \n 3 | bbb\n(3 rows)\n\n"
	claimed, got, err := run(base62, file, Options{Column: "key"})
	want := Report{Claimed: 2, Skipped: 1, PassedOver: 3, HeaderLine: 2, Rows: []Row{
		{1, "Our links", "passed_over", "above the header"},
		{3, "---+-----", "passed_over", "a rule line or a count of rows"},
		{5, "", "skipped", "the row has nothing in column 2"},
		{7, "(3 rows)", "passed_over", "a rule line or a count of rows"},
	}}
	if err != nil || !reflect.DeepEqual(got, want) || fmt.Sprint(claimed) != "[aaa bbb]" {
		t.Errorf("claimed %q: %+v, %v", claimed, got, err)
	}
}

func TestCodesFromURLs(t *testing.T) {
	for cell, want := range map[string]string{
		"aaa": "aaa", "/aaa": "aaa", "go/aaa/": "aaa", "s.test:8080/aaa": "aaa", "https://s.test/go/a%2Db": "a-b",
		"https://s.test/aaa?next=http://b.test/bbb&off=5%": "aaa", "https://s.test/aaa/#top": "aaa",
		"https://localhost": "", "https://localhost/": "", "https://s.test/?c=aaa": "", "https://s.test/a.html": "",
	} {
		claimed, _, err := run(base62, cell, Options{FromURLs: true})
		if strings.Join(claimed, " ") != want || (want == "") != isRefusal(err, "line 1") {
			t.Errorf("%s: claimed %q, %v; want %q", cell, claimed, err, want)
		}
	}
}

func TestQuotedURLsNeedNoMoreOptions(t *testing.T) {
	claimed, _, err := run(base62, "link,n\n\"https://s.test/aaa?via=mail\",1\n", Options{Column: "link", FromURLs: true})
	if err != nil || fmt.Sprint(claimed) != "[aaa]" {
		t.Errorf("claimed %q, %v", claimed, err)
	}
}

func TestShortNumbersAreClaimedWithTheirZerosToo(t *testing.T) {
	digits := fsm.CodeFormat{Alphabet: "digits", Length: 6}
	for _, c := range []struct {
		format     fsm.CodeFormat
		file, want string
	}{
		{digits, "550912\n731\n12\n", "550912 731 000731 12 000012"},
		{digits, "0\n", "0 000000"},
		{base62, "aB3\n731\n", "aB3 731 0000731"},
		{digits, "000731\n0731\n1234567\nsale\n", "000731 0731 1234567 sale"},
		{fsm.CodeFormat{Alphabet: "base58", Length: 6}, "731\n", "731"}, // it has no zero
		{fsm.CodeFormat{Alphabet: "digits", Length: 4, Pattern: "PIN-##-##"}, "42\n", "42 0042"},
	} {
		claimed, _, err := run(c.format, c.file, Options{})
		if got := strings.Join(claimed, " "); err != nil || got != c.want {
			t.Errorf("%q: claimed %s, %v; want %s", c.file, got, err, c.want)
		}
	}
}

func TestACodeThatBecameADateIsRefused(t *testing.T) {
	if _, _, err := run(base62, "aaa\nMar-45\n", Options{SkipInvalid: true}); !isRefusal(err, `line 2: "Mar-45" may be a date`) {
		t.Errorf("got %v", err)
	}
	if claimed, _, err := run(base62, "1-Mar\n42\n", Options{Literal: true}); err != nil || fmt.Sprint(claimed) != "[1-Mar 42]" {
		t.Errorf("with literal: claimed %q, %v", claimed, err)
	}
}

func TestAWideAliasNeedsLiteralSinceItMayBeAChangedCode(t *testing.T) {
	for _, code := range []string{"1.2E5", "1.234.567", "example.com", "abc...", "MÃœLLER", "１２３", "köln"} {
		if _, _, err := run(base62, "abc\n"+code+"\n", Options{}); !isRefusal(err, "set literal if it is an alias") {
			t.Errorf("%s: %v", code, err)
		}
		if claimed, _, err := run(base62, "abc\n"+code+"\n", Options{Literal: true}); err != nil || len(claimed) != 2 {
			t.Errorf("%s, with literal: %q, %v", code, claimed, err)
		}
	}
	for _, text := range []string{"1.23457E+11", "https://example.com/köln", "..", "🎉"} {
		if _, _, err := run(base62, "abc\n"+text+"\n", Options{Literal: true}); !isRefusal(err, "line 2") {
			t.Errorf("%s: %v", text, err)
		}
	}
}
