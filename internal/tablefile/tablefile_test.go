package tablefile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
)

var isWord = regexp.MustCompile(`^[\w-]+$`).MatchString

// read returns the file's values, with "!LINE" for a row of the table that has none.
func read(file io.Reader, column string) (string, error) {
	var values []string
	err := Read(file, Options{Column: column, IsValue: isWord}, func(row Row) error {
		switch row.Kind {
		case Value:
			values = append(values, row.Value)
		case Empty, Misaligned:
			values = append(values, fmt.Sprint("!", row.Line))
		}
		return nil
	})
	return strings.Join(values, " "), err
}

func inUTF16(order unicode.Endianness, bom unicode.BOMPolicy, text string) string {
	encoded, _ := unicode.UTF16(order, bom).NewEncoder().String(text)
	return encoded
}

const export = "Links, all of them;;\r\n\r\n\"id\";\"slug\";\"title\"\r\n1;\"abc\";\"Say \"\"hi\"\";\r\nthen go\"\r\n;;\r\n2; x-7 ;Café, crème\r\n"

var readableFiles = []struct{ name, file, column, want string }{
	{"one a line", "abc\nx-7\n", "", "abc x-7"},
	{"no last newline, lone CRs", "abc\rx-7", "", "abc x-7"},
	{"invisible characters", "\ufeff abc\u00a0\n\n\t\n\u200bx-7\t\n\x1a", "", "abc x-7"},
	{"a header alone", "id,slug\n", "slug", ""},
	{"an unnamed header is a code", "slug\nabc\n", "", "slug abc"},
	{"a named header is not", "My links\nslug\nabc\n", "slug", "abc"},
	{"empty columns", "abc,,\nx-7,,\n", "", "abc x-7"},
	{"export", "\ufeff" + export, "slug", "abc x-7"},
	{"UTF-16", inUTF16(unicode.LittleEndian, unicode.UseBOM, export), "slug", "abc x-7"},
	{"Windows-1252", "n\xb0,slug\n1,abc\n", "slug", "abc"},
	{"tabs", "url\t Slug \nhttp://a/?b,c;d\tabc\n", "slug", "abc"},
	{"exact case wins", "Slug,slug\nno,abc\n", "slug", "abc"},
	{"named separator", "sep=|\n1,5|abc\n2,5|x-7\n", "2", "abc x-7"},
	{"by number", "1,abc\n2,x-7\n", "2", "abc x-7"},
	{"a title that reads like the column", "Slug\nid,slug\n1,abc\n", "slug", "abc"},
	{"a code that reads like the column", "slug\nabc\nslug\nx-7\n", "slug", "abc slug x-7"},
	{"two exports with the column in one place", "id,slug\n1,abc\nhits,slug\n2,x-7\n", "slug", "abc slug x-7"},
	{"another cell that reads like the column", "id,slug,kind\n1,abc,slug\n", "slug", "abc"},
	{"what looks like a second header, by number", "slug,kind\nabc,slug\n", "1", "slug abc"},
	{"space before a quote", "title, slug\n \"a, b\", \"abc\"\n", "slug", "abc"},
	{"stray quotes", "title,slug\n5\" disk,abc\n\"Best\" of,x-7\n", "slug", "abc x-7"},
	{"kept zeros", "=\"007\"\n", "", "007"},
	{"short, empty and shifted rows", "title,slug\na\nb,\nc,d,abc\ne,x-7,\n", "slug", "!2 !3 !4 x-7"},
	{"an unnamed column of row numbers", ",slug\n0,abc\n1,x-7\n", "slug", "abc x-7"},
	{"a shifted row, by number", "One,abc\nHello, world,def\nTwo,x-7\nTotal,\n", "2", "abc !2 x-7 !4"},
	{"a header with no cell for the row numbers", "slug,title\n1,abc,A\n2,x-7,B\n", "slug", "!2 !3"},
	{"a separator to the right of the first column", "slug,title\nabc,A, B\nx-7,C\n", "slug", "abc x-7"},
	{"one row of two cells", "abc\na,b\nx-7\n", "", "abc !2 x-7"},
	{"lines count inside quotes", "title,slug\n\"a\nb\",abc\nc\n", "slug", "abc !4"},
	{"a padded title of two cells", "Saved,2 Jan,\nid,slug,title\n1,abc,A\n", "slug", "abc"},
	{"a title with a comma above a list", "Links, all\nslug\nabc\n", "slug", "abc"},
	{"lines of a cell that are no rows", "id,slug,note\n1,abc,\"Hi,\nall\n\nwell, then\"\n2,x-7,\n", "slug", "abc x-7"},
	{"only cells of several lines", "\"a\nb\",abc\n\"c\nd\",x-7\n", "2", "abc x-7"},
	{"another separator inside quotes", "1,abc,\"a;b;c\nd;e;f\ng;h\"\n", "2", "abc"},
	{"another separator in fewer rows", "1;abc;Hi, all\n2;x-7;Bye\n", "2", "abc x-7"},
	{"another separator that seldom reaches the column", "1;A;abc;1,5\n2;B, C;x-7;2,5\n", "3", "abc x-7"},
	{"another separator that finds no value", "1\tabc\tHi, you all\n", "2", "abc"},
	{"MySQL's escapes", `"1","\"Tea, green","abc"` + "\n" + `"2","Tray 12\"","x-7"` + "\n" + `"3","4\",\` + "\n" + `\\","d"`, "3", "abc x-7 d"},
	{"a backslash that escapes nothing", `"C:\",abc` + "\n" + `"say \""hi\""",x-7`, "2", "abc x-7"},
	{"a MySQL row that as CSV runs into the next", `"A","abc","12\""` + "\n" + `",\` + "\n" + `B","x-7",""`, "2", "abc x-7"},
	{"a CSV row that for MySQL ends inside a cell", `"say \"",hi you` + "\n" + `there",abc`, "2", "abc"},
	{"PHP's two escapes", `"a ""b"", c",abc` + "\n" + `"d \"e, f, g",x-7`, "2", "abc x-7"},
	{"quoted separators in every row", "\"Cups, mugs, jugs\",abc\n\"Pens, inks\",x-7\n", "2", "abc x-7"},
	{"a quoted title", "\"Links, all, saved\"\nid,slug,title\n1,abc,A\n", "slug", "abc"},
	{"a shifted row whose last cell is empty", "title,slug,note\nOne,abc,\nHello, world,def,\nTwo,x-7,\n", "slug", "abc !3 x-7"},
	{"a separator after every row", "id,slug,hits\n1,abc,3,\n2,x-7,4,\n", "slug", "abc x-7"},
	{"quoted separators beside a cell of several lines", "tags,note,slug\n\"a, b, c, d\",\"Hi\nall\",abc\n", "slug", "abc"},
	{"of two separators, only one reaches the column", "1|a;b|abc\n2|c;d|x-7\n", "3", "abc x-7"},
	{"psql", " id | slug \n----+------\n  1 | abc\n(1 row)\n", "slug", "abc"},
	{"mysql --table", "+----+------+\n| id | slug |\n+----+------+\n|  1 | abc  |\n+----+------+\n", "slug", "abc"},
	{"dashes may be a value", "slug\n---\nabc\n", "slug", "--- abc"},
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, c := range readableFiles {
		got, err := read(iotest.OneByteReader(strings.NewReader(c.file)), c.column)
		if got != c.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", c.name, got, err, c.want)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for _, c := range []struct{ file, column, want string }{
		{"Links\nid,slug\n1,abc\n", "", `several columns: give column, a header's name or a number from 1; line 2 has ["id" "slug"]`},
		{"id,slug\n1,abc\n", "code", `no header names the column "code"`},
		{"id,slug\n1,abc\n", "3", "no column 3"},
		{"id,slug\n1,abc\n", "0", "no column 0"},
		{"slug,slug\na,b\n", "slug", "columns 1 and 2"},
		{"slug,title\nabc,\"open\nx-7,b\n", "slug", "line 2: a cell opens with a quote"},
		{"slug,title\nabc,\"open\nx-7,\"b\"\n", "slug", "line 2: a cell opens with a quote"},
		{"\"abc\nx-7\n", "", "line 1: a cell opens with a quote"},
		{"abc\n\"def\nghi\njkl\"\n", "", `line 3: "ghi" is in the column`},
		{"a\tslug\tb\tc\n\"d\tabc\te\"\tf\n", "slug", `line 2: "abc" is in the column`},
		{"slug\tb\tc\nabc\t\"open\t1\nx-7\tshut\"\n", "slug", `line 3: "x-7" is in the column`},
		{"a\tabc\t\"open\nshut\"\tx-7\tb\n", "2", `line 2: "x-7" is in the column`},
		{"slug,title\n" + strings.Repeat("abc,A\n", 500_000) + "d,\"open\ne,shut\"\n", "slug", `line 500003: "e" is in the column`},
		{"1,abc,\"a,b\"\n2,def,c,\"open\n3,x-7,d,shut\"\n", "2", `line 3: "x-7" is in the column`},
		{"id,slug,title\n1,abc,\"Why\n2,x-7,Wide, flat 27\"\n", "slug", `line 3: "x-7" is in the column`},
		{"1,a,b\n2,abc,\"open\nshut\",x-7,c,d\n", "2", `line 3: "x-7" is in the column`},
		{"\"Ajar,abc,Pipe 3\",new\n(1 row)\n", "2", `line 1: "abc" is in the column`},
		{"\"Ajar|abc|Pipe 3\";new\n", "2", `line 1: "abc" is in the column`},
		{"1;abc;Hi, all\n2;x-7;Bye, you\n", "2", `separated by ";" or by ","`},
		{"key|title\nabc|A\ndef|B, slug, C\nghi|D, e, F\n", "slug", `line 3: the cells may be separated by "," or by "|"`},
		{"abc\nslug\nx-7\n", "slug", "line 1: this row is as wide as the table"},
		{"abc,A,\nslug,B,1\nx-7,C,2\n", "slug", "line 1: this row is as wide as the table"},
		{"key,page title\nabc,Slug\nx-7,Jobs\n", "slug", "line 1: this row is as wide as the table"},
		{"id,slug\n1,abc\nslug,id\nx-7,2\n", "slug", `line 3: this row looks like a second header, with "slug" in column 1`},
		{"id,slug\n1,abc\n\ufeffSlug,hit count\nx-7,2\n", "slug", "line 3: this row looks like a second header"},
		{"slug,2025\nabc,1\n2025,slug\n2,x-7\n", "slug", "line 3: this row looks like a second header"},
		{"slug\nabc\nid,slug\n2,x-7\n", "slug", "line 3: this row looks like a second header"},
		{"abc\n" + strings.Repeat("x", 2<<20), "", "line 2: the row is longer"},
		{inUTF16(unicode.BigEndian, unicode.IgnoreBOM, export), "slug", "UTF-16 without a byte order mark"},
		{inUTF16(unicode.LittleEndian, unicode.IgnoreBOM, "abc\n"), "", "UTF-16 without a byte order mark"},
		{strings.Repeat("abc\n", headBytes) + "d\x00e\x00", "", "line 65537: the row has zero bytes"},
		{"n\xb0,cl\xe9\n1,abc\n", "clé", "this row is not in UTF-8"},
		{`"abc","x-7","def"`, "1", "line 1: this row has 3 cells and no header, so it may be a list"},
		{"", "", "the file is empty"},
		{"\ufeff\r\n", "slug", "the file is empty"},
		{"PK\x03\x04rest", "", "save the sheet as CSV"},
		{"\x7fELF\x02\x01\x01\x00\x01\x01\x01", "", "not text"},
	} {
		_, err := read(strings.NewReader(c.file), c.column)
		if fault := new(Error); !errors.As(err, &fault) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q: got %v, want %q", c.file, err, c.want)
		}
	}
}

func TestAFileThatIsCutOffIsAnError(t *testing.T) {
	for _, lines := range []int{1, headBytes, maxRowBytes} {
		file := io.MultiReader(strings.NewReader(strings.Repeat("abc\n", lines)+"ab"), iotest.ErrReader(io.ErrUnexpectedEOF))
		if got, err := read(file, ""); !errors.Is(err, io.ErrUnexpectedEOF) || strings.HasSuffix(got, "ab") {
			t.Errorf("%d lines: %v", lines, err)
		}
	}
}

func TestRowsAreWholeWhereverTheWindowEnds(t *testing.T) {
	const rows = 300_000
	var file strings.Builder
	for i := range rows {
		fmt.Fprintf(&file, "\"a\r\nb\",%d\r\n", i)
	}
	next := 0
	err := Read(strings.NewReader(file.String()), Options{Column: "2", IsValue: isWord}, func(row Row) error {
		if want := (Row{Line: 2*next + 1, Value: fmt.Sprint(next)}); row != want {
			t.Fatalf("got %+v, want %+v", row, want)
		}
		next++
		return nil
	})
	if err != nil || next != rows {
		t.Errorf("read %d rows of %d: %v", next, rows, err)
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range readableFiles {
		f.Add([]byte(c.file), c.column)
	}
	f.Fuzz(func(t *testing.T, file []byte, column string) {
		line := 0
		err := Read(bytes.NewReader(file), Options{Column: column, IsValue: isWord}, func(row Row) error {
			if row.Line <= line || row.Value == "" && row.Detail == "" {
				t.Errorf("%+v after line %d", row, line)
			}
			line = row.Line
			return nil
		})
		if fault := new(Error); err != nil && !errors.As(err, &fault) {
			t.Errorf("%v does not blame the file", err)
		}
	})
}
