package server_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/servertest"
)

func TestARepeatSaysAgainThatTheArchiveLacksTheChange(t *testing.T) {
	t.Parallel()
	archive := t.TempDir()
	url := servertest.Start(t, 1, servertest.Secure(t), withArchive(archive)).URLs()[0]
	asAdmin(t, url, "PUT /v1/sequences/orders")
	asAdmin(t, url, "PUT /v1/tokens/leaked role=issue")
	testkit.Must(0, os.Rename(archive, filepath.Join(t.TempDir(), "moved")))(t)

	for _, c := range []struct {
		request string
		status  int
	}{
		{"DELETE /v1/tokens/leaked", http.StatusNoContent}, {"DELETE /v1/tokens/leaked", http.StatusNotFound},
		{"POST /v1/sequences/orders/freeze", http.StatusOK}, {"POST /v1/sequences/orders/freeze", http.StatusOK},
		{"DELETE /v1/sequences/orders", http.StatusNoContent}, {"DELETE /v1/sequences/orders", http.StatusNoContent},
	} {
		reply := testkit.Send(t, url, c.request, "Authorization: Bearer "+servertest.AdminToken)
		if reply.Status != c.status || reply.Header.Get("Ticketd-Archived") != "false" {
			t.Errorf("%s: got %d with the headers %v, want %d: %s", c.request, reply.Status, reply.Header, c.status, reply.Body)
		}
	}
}
