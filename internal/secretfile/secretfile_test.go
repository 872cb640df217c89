package secretfile

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestASecretIsReadInAnyUnicodeEncoding(t *testing.T) {
	for name, content := range map[string]string{
		"UTF-8 with a mark":      "\ufeffkey\r\n",
		"Windows PowerShell's >": "\xff\xfek\x00e\x00y\x00\r\x00\n\x00",
		"UTF-16, big-endian":     "\xfe\xff\x00k\x00e\x00y",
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

func TestUTF16WithoutAMarkIsRefusedByName(t *testing.T) {
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte("k\x00e\x00y\x00"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(path); err == nil || !strings.Contains(err.Error(), "UTF-16 without a byte order mark") {
		t.Errorf("got %v", err)
	}
}
