// Package secretfile reads the small files that hold keys and tokens.
package secretfile

import (
	"fmt"
	"io"
	"os"
	"strings"
)

const (
	maxBytes = 16 << 10
	// maxSecrets is enough for a rotation: the secret in use and one other.
	maxSecrets = 2
)

// A Secret is one line of a file.
type Secret struct {
	Text string
	Line int
}

// Read returns the one or two secrets in a file. No error quotes the file.
func Read(path string) ([]Secret, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxBytes {
		return nil, fmt.Errorf("%s is larger than %d KiB; is it the right file?", path, maxBytes>>10)
	}
	secrets := parse(string(data))
	if len(secrets) == 0 {
		return nil, fmt.Errorf("%s is empty; fill it with 'ticketd keygen'", path)
	}
	if len(secrets) > maxSecrets {
		return nil, fmt.Errorf("%s holds %d lines; it takes one secret, or two during a rotation", path, len(secrets))
	}
	return secrets, nil
}

// parse skips blank lines, comments and what editors add.
func parse(text string) []Secret {
	var secrets []Secret
	for i, line := range strings.Split(text, "\n") {
		// Any line may start with a BOM, if two files were joined.
		if line = strings.TrimSpace(strings.TrimPrefix(line, "\uFEFF")); line != "" && line[0] != '#' {
			secrets = append(secrets, Secret{Text: line, Line: i + 1})
		}
	}
	return secrets
}
