package objectstore_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/internal/objectstore"
	"github.com/ticketd/ticketd/internal/testkit"
)

func TestOpenTakesLocationsAsPeopleTypeThem(t *testing.T) {
	here := testkit.Must(filepath.Abs("."))(t)
	for typed, want := range map[string]string{
		" /srv//archive/\n":          "/srv/archive",
		"/srv/my archive?":           "/srv/my archive?",
		"archive":                    here + "/archive",
		"./a:b":                      here + "/a:b",
		"file:///srv/my%20archive/":  "/srv/my archive",
		"FILE://localhost/srv":       "/srv",
		"s3://bucket":                "s3://bucket",
		"s3://bucket/?":              "s3://bucket",
		" S3:///bucket//prod//ids/ ": "s3://bucket/prod/ids",
		"s3://bucket/my ids":         "s3://bucket/my%20ids",
		"s3://bucket/a/?endpoint=HTTP://LocalHost:9/":      "s3://bucket/a?endpoint=http://localhost:9",
		"s3://bucket/a?endpoint=https%3A%2F%2F%5B::1%5D:9": "s3://bucket/a?endpoint=https://[::1]:9",
	} {
		if got := open(t, typed).String(); got != want {
			t.Errorf("%q opens %q, want %q", typed, got, want)
		}
	}
}

func TestOpenSaysWhatIsWrongAndRepeatsNoSecret(t *testing.T) {
	for want, locations := range map[string][]string{
		"is empty":          {"", " "},
		"control character": {"/srv/a\nb"},
		"no shell":          {"~/archive"},
		"not supported":     {"gs://bucket", "https://key:hunter2@host/bucket", "nas:/export"},
		"neither a path":    {`"s3://bucket"`, "://bucket"},
		"three slashes":     {"file://srv/archive", "file:archive", "file://", "file:///srv?a=b"},
		"bucket's name":     {"s3://", "s3://My_Bucket", "s3://host:9000/bucket", "s3://?endpoint=http://host"},
		"malformed":         {"s3://bucket/%zz", "s3://bucket/a#b", "s3://bucket/%00"},
		"the prefix":        {"s3://bucket/../a", "s3://bucket/a&endpoint=http://host"},
		"no credentials":    {"s3://key:hunter2@bucket", "s3://key:hunter2/+@bucket", "s3://bucket?endpoint=http://key:hunter2%40host"},
		"one parameter":     {"s3://bucket?region=a", "s3://bucket?endpoint=http://a&key=hunter2", "s3://bucket?endpoint=http://a&endpoint=http://b"},
		"the endpoint must": {"s3://bucket?endpoint=", "s3://bucket?endpoint=host:9000", "s3://bucket?endpoint=http://host/bucket", "s3://bucket?endpoint=http://host?key=hunter2"},
	} {
		for _, location := range locations {
			if _, err := objectstore.Open(location); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%q gives %v, want an error with %q", location, err, want)
			}
		}
	}
}

func FuzzAStoreOpensAgainByItsOwnURL(f *testing.F) {
	for _, seed := range []string{"/srv/a", "file:///a%20b", "s3://bucket/a%3Fb?endpoint=http://localhost:9", "s3://bucket/%40", "file:///a%20", "/a /", "file:///%0A"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, location string) {
		if s, err := objectstore.Open(location); err == nil {
			if again := open(t, s.String()); again.String() != s.String() {
				t.Errorf("%q opens %q", s, again)
			}
		}
	})
}
