package secretfile

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestASecretIsReadInAnyUnicodeEncoding(t *testing.T) {
	for name, content := range map[string]string{
		"UTF-8 with a mark":           "\ufeffkey\r\n",
		"Windows PowerShell's >":      "\xff\xfek\x00e\x00y\x00\r\x00\n\x00",
		"UTF-16, big-endian":          "\xfe\xff\x00k\x00e\x00y",
		"UTF-16 with no mark":         "k\x00e\x00y\x00",
		"big-endian UTF-16 with none": "\x00k\x00e\x00y",
	} {
		path := filepath.Join(t.TempDir(), "secret")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := Read(path); err != nil || !slices.Equal(got, []Secret{{"key", 1}}) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}
