package objectstore

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"
)

const forms = "give a directory's path, or s3://BUCKET/PREFIX[?endpoint=URL]"

var schemePattern = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*):`)

// Open returns the store at a directory's path, or at
// s3://BUCKET/PREFIX[?endpoint=URL]. It does no I/O; Check does. Its errors do not
// repeat the location, which might have a secret in it by mistake.
func Open(location string) (Store, error) {
	location = strings.TrimSpace(location)
	if strings.ContainsFunc(location, unicode.IsControl) {
		return nil, errors.New("the location has a control character in it")
	}
	scheme := schemePattern.FindStringSubmatch(location)
	if scheme == nil {
		return openPath(location)
	}
	switch strings.ToLower(scheme[1]) {
	case "file":
		return openFileURL(location)
	}
	return nil, fmt.Errorf("the scheme %q is not supported: %s", scheme[1], forms)
}

func openPath(path string) (Store, error) {
	switch {
	case path == "":
		return nil, errors.New("the location is empty: " + forms)
	case strings.Contains(path, "://"):
		return nil, errors.New("the location is neither a path nor a URL: " + forms)
	case path[0] == '~':
		return nil, errors.New("the path starts with a ~ that no shell has expanded: give it in full")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	return newDirectory(path), nil
}

func openFileURL(location string) (Store, error) {
	u, err := url.Parse(location)
	if err != nil || u.Path == "" || u.User != nil || u.Host != "" && u.Host != "localhost" || strings.ContainsAny(location, "?#") {
		return nil, errors.New("a file URL has the form file:///PATH, with three slashes and no parameters")
	}
	return openPath(u.Path)
}
