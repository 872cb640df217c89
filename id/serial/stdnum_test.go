package serial_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"pgregory.net/rapid"
)

// judge answers each line "KIND NUMBER" with True or False. python-stdnum has no module for an SSCC, but has GS1's check digit.
const judge = `
import sys
from stdnum import ean, imei, iso11649
kinds = {
    "imei": lambda n: len(n) == 15 and imei.is_valid(n),
    "ean": ean.is_valid,
    "sscc": lambda n: len(n) == 18 and ean.calc_check_digit(n[:-1]) == n[-1],
    "iso11649": iso11649.is_valid,
}
for line in sys.stdin:
    kind, number = line.split()
    print(kinds[kind](number), flush=True)
`

// startStdnum returns a function that asks python-stdnum whether a number is valid.
// STDNUM_PYTHON names a Python that has it, as .ci/run does.
func startStdnum(t *testing.T) (valid func(t *rapid.T, module, number string) bool) {
	python := os.Getenv("STDNUM_PYTHON")
	if python == "" && os.Getenv("REQUIRE_TOOLS") == "" {
		t.Skip("set STDNUM_PYTHON to a Python that has python-stdnum")
	}
	cmd := exec.Command(python, "-c", judge)
	cmd.Stderr = os.Stderr
	questions, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatalf("STDNUM_PYTHON: %v", err)
	}
	t.Cleanup(func() {
		questions.Close()
		if err := cmd.Wait(); err != nil {
			t.Error(err)
		}
	})
	answers := bufio.NewScanner(out)
	return func(t *rapid.T, module, number string) bool {
		fmt.Fprintln(questions, module, number)
		if !answers.Scan() {
			t.Fatal("python-stdnum gives no answer")
		}
		return answers.Text() == "True"
	}
}

func TestStandardNumbersAreValidToPythonStdnumAndTyposAreNot(t *testing.T) {
	valid := startStdnum(t)
	for name, kind := range map[string]struct {
		module, pattern, partitions string
		maxID                       int64
	}{
		"IMEI":            {"imei", "{partition}{id:6}{check:luhn}", `\d{8}`, 999_999},
		"GTIN-13":         {"ean", "4006381{id:5}{check:gs1}", ``, 99_999},
		"GTIN-14":         {"ean", "{partition}{id:5}{check:gs1}", `\d{8}`, 99_999},
		"SSCC":            {"sscc", "{partition}{id:9}{check:gs1}", `\d{8}`, 999_999_999},
		"RF":              {"iso11649", "RF{check:mod97}{id}", ``, 1<<63 - 1},
		"RF with letters": {"iso11649", "RF{check:mod97}{partition}X{id:6}", `[A-Z0-9]{1,8}`, 999_999_999},
	} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			partition := rapid.StringMatching(kind.partitions).Draw(t, "partition")
			format := compile(t, kind.pattern)
			text, err := format.Text(partition, rapid.Int64Range(0, kind.maxID).Draw(t, "id"))
			if err != nil {
				t.Fatal(err)
			}
			if !valid(t, kind.module, text) {
				t.Fatalf("%s is not valid", text)
			}
			typo := []byte(text)
			typo[len(typo)-1] = '0' + (typo[len(typo)-1]-'0'+rapid.ByteRange(1, 9).Draw(t, "error"))%10
			if valid(t, kind.module, string(typo)) {
				t.Fatalf("%s is valid, and so is %s", text, typo)
			}
		}))
	}
}
