package tlscert

import (
	"errors"
	"log/slog"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticketd/ticketd/server/internal/tlscert/certtest"
)

func TestARenewalIsServedOnceBothFilesAreThere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		certPath, keyPath := certtest.Write(t, t.TempDir(), "old")
		source, err := Load(certPath, keyPath, slog.New(slog.NewTextHandler(&log, nil)))
		if err != nil {
			t.Fatal(err)
		}
		expect := func(want string) {
			t.Helper()
			time.Sleep(checkInterval)
			if got, err := source.Config().GetCertificate(nil); err != nil || got.Leaf.Subject.CommonName != want {
				t.Fatalf("serving %v (%v), want %s", got.Leaf.Subject, err, want)
			}
		}
		move := func(from, to string) {
			if err := os.Rename(from, to); err != nil {
				t.Fatal(err)
			}
		}

		newCert, newKey := certtest.Write(t, t.TempDir(), "new")
		move(newCert, certPath)
		expect("old")
		expect("old")
		if n := strings.Count(log.String(), "keeping the old"); n != 1 {
			t.Errorf("%d warnings, want one:\n%s", n, &log)
		}
		move(newKey, keyPath)
		expect("new")
		move(keyPath, newKey)
		expect("new")
	})
}

func TestSwappedFilesAreRefused(t *testing.T) {
	certPath, keyPath := certtest.Write(t, t.TempDir(), "node")
	if _, err := Load(keyPath, certPath, slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), "switched") {
		t.Errorf("got %v", err)
	}
}

func TestAnExpiredCertificateNeverReplacesAValidOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		oldCert, oldKey := certtest.Write(t, t.TempDir(), "expired")
		time.Sleep(time.Until(time.Now().AddDate(1, 0, 1))) // a certificate lasts a year
		var log strings.Builder
		if _, err := Load(oldCert, oldKey, slog.New(slog.NewTextHandler(&log, nil))); err != nil || !strings.Contains(log.String(), "clients will refuse") {
			t.Errorf("with nothing better it must start, and warn: %v\n%s", err, &log)
		}

		certPath, keyPath := certtest.Write(t, t.TempDir(), "valid")
		source, err := Load(certPath, keyPath, slog.New(slog.NewTextHandler(&log, nil)))
		if err := errors.Join(err, os.Rename(oldCert, certPath), os.Rename(oldKey, keyPath)); err != nil {
			t.Fatal(err)
		}
		time.Sleep(checkInterval)
		if !source.Expires().After(time.Now()) || !strings.Contains(log.String(), "keeping the old") {
			t.Errorf("it serves one that expires at %v:\n%s", source.Expires(), &log)
		}
	})
}
