package partitionfile

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/internal/tablefile"
)

func TestFiles(t *testing.T) {
	const both = `map["acme":123 "bolt":7]`
	named := Options{PartitionColumn: "customer", IDColumn: "last"}
	for name, c := range map[string]struct {
		text    string
		options Options
		want    string // the IDs and the lines that have a note, or the start of the error
	}{
		"plain":    {text: "acme,123\nbolt,7", want: both + " []"},
		"a header": {text: "customer;max\r\nacme;123\r\n\r\nbolt;007\r\n", want: both + " [1]"},
		"a title":  {text: "\ufeffInvoices,\n,\ncustomer,max\nacme,123\nbolt,7.0\n", want: both + " [1 3]"},
		"UTF-16":   {text: "\xff\xfea\x00\t\x001\x00", want: `map["a":1] []`},
		"psql": {text: " customer | max \n----------+-----\n acme     | 123\n bolt     |   7\n(2 rows)\n",
			want: both + " [1 2 5]"},
		"mysql": {text: "+------+-----+\n| c    | n   |\n+------+-----+\n| acme | 123 |\n| bolt |   7 |\n+------+-----+\n",
			want: both + " [1 2 3 6]"},
		"two exports":    {text: "c,n\nacme,123\nc,n\nbolt,7\n", want: both + " [1 3]"},
		"repeats":        {text: "acme,5\nacme,123\nbolt,7\nacme,9\n", want: both + " []"},
		"quotes":         {text: "\"a, \"\"b\"\"\",1\n\" c\",2\n", options: Options{Literal: true}, want: `map[" c":2 "a, \"b\"":1] [2]`},
		"escaped quotes": {text: `"a \"b\"",1` + "\n", want: `map["a \"b\"":1] []`},
		"doubtful names": {text: "e\u0301,1\nTotal,1\n", options: Options{Literal: true}, want: "map[\"Total\":1 \"e\u0301\":1] [1 2]"},
		"years":          {text: "2025,9\n2026,3\n", want: `map["2025":9 "2026":3] []`},
		"named columns":  {text: "last,note,customer\n123,,acme\n7,x,bolt\n", options: named, want: both + " [1]"},
		"numbered columns": {text: "n,x,c\n123,,acme\n7,x,bolt\n",
			options: Options{PartitionColumn: "3", IDColumn: "1"}, want: both + " [1]"},
		"IDs first":             {text: "123,acme\n7,bolt\n", options: Options{IDColumn: "1"}, want: both + " []"},
		"a backslash":           {text: `corp\tom,1`, options: Options{Literal: true}, want: `map["corp\\tom":1] [1]`},
		"next IDs":              {text: "c,next_val\nacme,124\nbolt,8\n", options: Options{IDs: NextIDs}, want: both + " [1]"},
		"last IDs after all":    {text: "c,next_val\nacme,123\nbolt,7\n", options: Options{IDs: LastIDs}, want: both + " [1]"},
		"spaces outside quotes": {text: "123, \"acme\" \n7, \"bolt\"\n", options: Options{IDColumn: "1"}, want: both + " []"},
		"two files with marks":  {text: "\ufeffacme,123\n\ufeffbolt,7\n", want: both + " []"},

		"empty":                     {text: "", want: "no row has two cells"},
		"only a header":             {text: "customer,last\n", want: "no row has a number"},
		"only a named header":       {text: "customer,last\n", options: named, want: "the file has no row"},
		"thousands":                 {text: "acme,5\nbolt,\"1,234\"\n", want: `line 2: the ID "1,234" may be a fraction`},
		"thousands at the top":      {text: "acme;1.000\nbolt;5\n", want: `line 1: the ID "1.000" may be a fraction`},
		"bare thousands":            {text: "acme,1,234\nbolt,2,345\n", want: "line 1: the row has more than two cells"},
		"bare thousands, named":     {text: "customer,last\nacme,1,234\n", options: named, want: "line 2: the row has 3 cells"},
		"two separators":            {text: "acme;1,234\nbolt;2,345\n", want: "line 1: the cells may be separated by"},
		"scientific":                {text: "c,n\nacme,1.2E+11\n", want: `line 2: the ID "1.2E+11" is in scientific`},
		"a scientific name":         {text: "1.2E+11,5\n", want: `line 1: the partition "1.2E+11" is a number`},
		"negative":                  {text: "acme,-1\n", want: `line 1: the ID "-1" is not`},
		"too large":                 {text: "acme,9223372036854775808\n", want: "line 1: the ID"},
		"a bad first row":           {text: "acme,INV-12\nbolt,7\n", want: `line 1: the ID "INV-12" is not`},
		"no ID":                     {text: "c,n\nacme,\nbolt,7\n", want: "line 2: the row has nothing in column 2"},
		"NULL":                      {text: "c,n\nacme,NULL\nbolt,7\n", want: `line 2: the ID "NULL" is not`},
		"no first ID":               {text: "acme,NaN\nbolt,7\n", want: `line 1: the partition "acme" has "NaN"`},
		"an error below the header": {text: "c,n\nacme,#DIV/0!\nbolt,7\n", want: `line 2: the ID "#DIV/0!" is not`},
		"no partition":              {text: "acme,1\n,7\n", want: "line 2: the row has nothing in column 1"},
		"Windows-1252":              {text: "m\xfcller,1\n", want: `line 1: the partition "m\xfcller" is not UTF-8`},
		"an escape":                 {text: "\\N\t1\n", want: `line 1: the partition "\\N" has a backslash`},
		"a long name":               {text: strings.Repeat("x", 257) + ",1", want: "line 1: a partition has 1 to 256 bytes"},
		"a header of next IDs": {text: "partition,next\nacme,124\n",
			options: Options{IDColumn: "next"}, want: `line 1: the header has "next"`},
		"an increment": {text: "customer,increment_by,last\nacme,50,101\n",
			options: named, want: `line 1: the header has "increment_by"`},
		"blocks":           {text: "Entity,MaxHi\nacme,3\n", want: `line 1: the header has "MaxHi"`},
		"first IDs":        {text: "c,start_value\nacme,1\n", want: `line 1: the header has "start_value"`},
		"a column's limit": {text: "acme,2147483647\n", want: "line 1: 2147483647 is the most"},
		"lists from two servers": {text: "a,1,b,2\nc,3,d,4,e,5\n",
			options: Options{PartitionColumn: "1", IDColumn: "2"}, want: "line 1: this row has 4 cells"},
		"numbers the wrong way":   {text: "last_id,year\n123,2026\n", want: "line 1: by its header"},
		"one column for the both": {text: "acme,1\n", options: Options{PartitionColumn: "2", IDColumn: "2"}, want: "there must be two different"},
	} {
		t.Run(name, func(t *testing.T) {
			c.options.MaxID = math.MaxInt64
			file, err := Read(strings.NewReader(c.text), c.options)
			got := fmt.Sprint(err)
			if err == nil {
				var lines []int
				for _, note := range file.Notes {
					lines = append(lines, note.Line)
				}
				ids := map[string]int64{}
				for row := range file.All {
					ids[fmt.Sprintf("%q", row.Partition)] = row.LastID
				}
				got = fmt.Sprint(ids, " ", lines)
			}
			if !strings.HasPrefix(got, c.want) {
				t.Errorf("got %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestDoubtfulNamesNeedLiteral(t *testing.T) {
	options := Options{MaxID: 9, Separator: ";", RedisPrefix: "app:bill:", Format: "INV-{partition}-{id:4}"}
	literal := options
	literal.Literal = true
	for _, name := range []string{
		`m\xc3\xbcnchen`, `m\303\274nchen`, `m\u00fcnchen`, "m%C3%BCnchen", "m<U+00FC>nchen", "mÃ¼nchen", "m?nchen", "mu\u0308nchen",
		"0x61636D65", "acme_x000D_", "'acme'", "'007", "b'acme'", "`acme`", "[acme]", "O''Neil",
		"2026.0", "1,234", "1 234 567", "1.2E+11", "1/2/2026", "Jan-26", "2026-01-01 00:00:00", "NULL", "TRUE",
		"acme ", " acme", "acme\u200b", "Acme\u00a0Ltd",
		"app:bill:acme", "bill:acme", ":acme", "prod:app:bill:acme", "INV-acme-0042",
	} {
		text := "bolt;1\n" + name + ";7\n"
		_, err := Read(strings.NewReader(text), options)
		if err == nil || !strings.HasPrefix(err.Error(), "line 2") || !strings.Contains(err.Error(), "--literal") {
			t.Errorf("%q: got %v", name, err)
		}
		file, err := Read(strings.NewReader(text), literal)
		if err != nil || file.FirstRows[1].Partition != name {
			t.Errorf("%q was not taken as it stands: %v", name, err)
		}
	}
	for _, name := range []string{
		"münchen", "SÃO PAULO", "東京", "O'Neil & Sons", "acme:2026", "billing:acme",
		"2026", "007", "2026-01", "2026-01-31", "2026/01", "NA", "10.0.0.1",
	} {
		if _, err := Read(strings.NewReader(name+";7\n"), options); err != nil {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestRepeatsTakeNoMemoryAndKeepTheirHighestID(t *testing.T) {
	var set rowSet
	const rows = 300_000
	for i := range rows {
		if err := set.add(Row{Line: i + 1, Partition: "acme", LastID: int64(min(i, rows-i))}); err != nil {
			t.Fatal(err)
		}
	}
	for _, b := range set.buckets {
		if len(b.packed) > mergeBytes {
			t.Errorf("a bucket has %d bytes", len(b.packed))
		}
	}
	err := set.finish()
	if got := slices.Collect(set.all); err != nil || !slices.Equal(got, []Row{{rows/2 + 1, "acme", rows / 2}}) || set.distinct != 1 {
		t.Errorf("got %v, of %d partitions: %v", got, set.distinct, err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add("t\nc,n\n\"a\"\"\",1\n", "", "")
	f.Add("| n | x | c |\n--+--\n| 1 | | \"a\\\"\" |\n", "c", "2")
	f.Fuzz(func(t *testing.T, text, partitionColumn, idColumn string) {
		file, err := Read(strings.NewReader(text), Options{PartitionColumn: partitionColumn, IDColumn: idColumn, MaxID: 1000})
		if _, fault := errors.AsType[*tablefile.Error](err); fault {
			return
		} else if err != nil {
			t.Fatalf("an error that is not the file's: %v", err)
		}
		for row := range file.All {
			if row.Partition == "" || row.LastID < 0 || row.LastID > 1000 {
				t.Fatalf("read %+v", row)
			}
		}
	})
}

// BenchmarkRead shows whether a row costs more in a larger file.
func BenchmarkRead(b *testing.B) {
	for _, rows := range []int{1_000_000, 10_000_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			var text strings.Builder
			for i := range rows {
				fmt.Fprintf(&text, "customer-%08d:2026,%d\n", i, i%1000)
			}
			b.SetBytes(int64(text.Len()))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Read(strings.NewReader(text.String()), Options{MaxID: 1000}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
