// Package secretfile reads the small files that hold keys and tokens.
package secretfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/ticketd/ticketd/internal/usertext"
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

// Open is os.Open, but its error leaves out a path that names no file: someone
// may have given the secret in its place.
func Open(path string) (*os.File, error) {
	file, err := os.Open(path)
	if failure, ok := errors.AsType[*fs.PathError](err); ok && !errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("%w; give the path of a file, not the secret itself", failure.Err)
	}
	return file, err
}

// Read returns the one or two secrets in a file. No error quotes the file.
func Read(path string) ([]Secret, error) {
	file, err := Open(path)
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
	text, err := usertext.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	secrets := parse(string(text))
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
		line = strings.TrimSpace(strings.TrimPrefix(line, "\uFEFF"))
		if line != "" && line[0] != '#' {
			secrets = append(secrets, Secret{Text: line, Line: i + 1})
		}
	}
	return secrets
}
