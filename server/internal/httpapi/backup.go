package httpapi

import (
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/ticketd/ticketd/internal/problem"
)

const (
	// maxBackups bounds the backups under way, each of which holds a copy of the state.
	maxBackups = 2
	// A backup may take as long as it needs, if each piece goes out in time.
	backupPiece     = 1 << 20
	backupPieceTime = 30 * time.Second
)

func init() { register(route{method: "GET", path: "/v1/backup", handle: backup}) }

func backup(c *call) error {
	defer c.api.backups.Add(-1)
	if c.api.backups.Add(1) > maxBackups {
		return problem.New(problem.Overloaded, "this node is sending its limit of %d backups; try again shortly, or at another node", maxBackups)
	}
	file, size, err := c.api.Node.Backup(c.context())
	if err != nil {
		return err
	}
	header := c.w.Header()
	header["Cache-Control"] = noStore
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Disposition", `attachment; filename="ticketd.backup"`)
	header.Set("Content-Length", strconv.FormatInt(size, 10))
	// Past this point a failure shows as a reply that is shorter than its length.
	for connection := http.NewResponseController(c.w); err == nil; {
		_ = connection.SetWriteDeadline(time.Now().Add(backupPieceTime)) // or else the server's own holds
		_, err = io.CopyN(c.w, file, backupPiece)
	}
	return nil
}
