package objectstore

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/minio/minio-go/v7/pkg/s3utils"
)

const forms = "give a directory's path, or s3://BUCKET/PREFIX[?endpoint=URL]"

var (
	schemePattern       = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*):`)
	errCredentialsInURL = errors.New("the URL must have no credentials in it: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
)

// Open returns the store at a directory's path, or at
// s3://BUCKET/PREFIX[?endpoint=URL]. It does no I/O; Check does. Its errors do not
// repeat the location, which might have a secret in it by mistake.
func Open(location string) (Store, error) {
	location = strings.TrimSpace(location)
	scheme := schemePattern.FindStringSubmatch(location)
	if scheme == nil {
		return openPath(location)
	}
	switch strings.ToLower(scheme[1]) {
	case "file":
		return openFileURL(location)
	case "s3":
		return openS3URL(location)
	}
	return nil, fmt.Errorf("the scheme %q is not supported: %s", scheme[1], forms)
}

func openPath(path string) (Store, error) {
	switch {
	case path == "":
		return nil, errors.New("the location is empty: " + forms)
	case strings.Contains(path, "://"):
		return nil, errors.New("the location is neither a path nor a URL: " + forms)
	case strings.ContainsFunc(path, unicode.IsControl):
		return nil, errors.New("the path has a control character in it")
	case path[0] == '~':
		return nil, errors.New("the path starts with a ~ that no shell has expanded: give it in full")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if path != strings.TrimSpace(path) {
		return nil, errors.New("the directory's name ends in a space")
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

func openS3URL(location string) (Store, error) {
	// A secret key can have a '/' in it, so a URL parser would not always see it as one.
	if strings.Contains(location, "@") {
		return nil, errCredentialsInURL
	}
	path, query, _ := strings.Cut(location[len("s3:"):], "?")
	path, err := url.PathUnescape(path)
	if err != nil || strings.Contains(location, "#") || strings.Contains(path, "@") || !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl) {
		return nil, errors.New("the S3 URL is malformed: " + forms)
	}
	segments := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	if len(segments) == 0 || s3utils.CheckValidBucketNameStrict(segments[0]) != nil {
		return nil, errors.New("s3:// must be followed by a bucket's name, of 3 to 63 small letters, digits, '-' and '.'; a server's address goes in ?endpoint=URL")
	}
	if slices.Contains(segments, ".") || slices.Contains(segments, "..") || strings.Contains(path, "endpoint=") {
		return nil, errors.New(`the prefix must have no ".", ".." or "endpoint=": ` + forms)
	}
	endpoint, err := parseEndpoint(query)
	if err != nil {
		return nil, err
	}
	return newBucket(segments[0], segments[1:], endpoint, newTransport())
}

// parseEndpoint returns the endpoint in an S3 URL's query, or nil if the query is empty.
func parseEndpoint(query string) (*url.URL, error) {
	if query == "" {
		return nil, nil
	}
	params, err := url.ParseQuery(query)
	if err != nil || len(params) != 1 || len(params["endpoint"]) != 1 {
		return nil, errors.New("an S3 URL takes one parameter, endpoint; the region and the credentials come from the AWS_* variables")
	}
	u, err := url.Parse(params.Get("endpoint"))
	if err == nil && u.User != nil {
		return nil, errCredentialsInURL
	}
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
		return nil, errors.New("the endpoint must have the form https://HOST[:PORT] or http://HOST[:PORT]")
	}
	return &url.URL{Scheme: u.Scheme, Host: strings.ToLower(u.Host)}, nil
}
