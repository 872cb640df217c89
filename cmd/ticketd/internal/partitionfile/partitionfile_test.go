package partitionfile

import (
	"errors"
	"fmt"
	"math"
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
		"plain":            {text: "acme,123\nbolt,7", want: both + " []"},
		"a header":         {text: "customer;max\r\nacme;123\r\n\r\nbolt;007\r\n", want: both + " [1]"},
		"a title":          {text: "\ufeffInvoices,\n,\ncustomer,max\nacme,123\nbolt,7.0\n", want: both + " [1 3]"},
		"UTF-16":           {text: "\xff\xfea\x00\t\x001\x00", want: `map["a":1] []`},
		"psql":             {text: " customer | max \n----------+-----\n acme     | 123\n bolt     |   7\n(2 rows)\n", want: both + " [1 2 5]"},
		"mysql":            {text: "+------+-----+\n| c    | n   |\n+------+-----+\n| acme | 123 |\n| bolt |   7 |\n+------+-----+\n", want: both + " [1 2 3 6]"},
		"two exports":      {text: "c,n\nacme,123\nc,n\nbolt,7\n", want: both + " [1 3]"},
		"repeats":          {text: "acme,5\nacme,123\nbolt,7\nacme,9\n", want: both + " []"},
		"quotes":           {text: "\"a, \"\"b\"\"\",1\n\" c\",2\n", want: `map[" c":2 "a, \"b\"":1] [2]`},
		"escaped quotes":   {text: `"a \"b\"",1` + "\n", want: `map["a \"b\"":1] []`},
		"doubtful names":   {text: "e\u0301,1\nTotal,1\n", want: "map[\"Total\":1 \"e\u0301\":1] [1 2]"},
		"years":            {text: "2025,9\n2026,3\n", want: `map["2025":9 "2026":3] []`},
		"named columns":    {text: "last,note,customer\n123,,acme\n7,x,bolt\n", options: named, want: both + " [1]"},
		"numbered columns": {text: "n,x,c\n123,,acme\n7,x,bolt\n", options: Options{PartitionColumn: "3", IDColumn: "1"}, want: both + " [1]"},
		"IDs first":        {text: "123,acme\n7,bolt\n", options: Options{IDColumn: "1"}, want: both + " []"},
		"a backslash":      {text: `corp\tom,1`, options: Options{Quotes: new(true)}, want: `map["corp\\tom":1] []`},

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
		"an escape":                 {text: "\\N\t1\n", want: "line 1: the backslash"},
		"a long name":               {text: strings.Repeat("x", 257) + ",1", want: "line 1: a partition has 1 to 256 bytes"},
		"next IDs":                  {text: "partition,next\nacme,124\n", want: "line 1: by its header"},
		"numbers the wrong way":     {text: "last_id,year\n123,2026\n", want: "line 1: by its header"},
		"one column for the both":   {text: "acme,1\n", options: Options{PartitionColumn: "2", IDColumn: "2"}, want: "there must be two different"},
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
				for partition, id := range file.LastIDs {
					ids[fmt.Sprintf("%q", partition)] = id
				}
				got = fmt.Sprint(ids, " ", lines)
			}
			if !strings.HasPrefix(got, c.want) {
				t.Errorf("got %s\nwant %s", got, c.want)
			}
		})
	}
}

func FuzzRead(f *testing.F) {
	f.Add("t\nc,n\n\"a\"\"\",1\n", "", "")
	f.Add("| n | x | c |\n--+--\n| 1 | | \"a\\\"\" |\n", "c", "2")
	f.Fuzz(func(t *testing.T, text, partitionColumn, idColumn string) {
		file, err := Read(strings.NewReader(text), Options{PartitionColumn: partitionColumn, IDColumn: idColumn, MaxID: 1000})
		if _, fault := errors.AsType[*tablefile.Error](err); err != nil && !fault {
			t.Fatalf("an error that is not the file's: %v", err)
		}
		for partition, id := range file.LastIDs {
			if partition == "" || id < 0 || id > 1000 {
				t.Fatalf("read %q as %d", partition, id)
			}
		}
	})
}
