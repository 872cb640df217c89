package httpapi

import (
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/ticketd/ticketd/server/internal/service"
)

const (
	// A backup may take as long as it needs, if each piece goes out in time.
	backupPiece     = 1 << 20
	backupPieceTime = 30 * time.Second
)

func backup(c *call, operator service.Operator) error {
	return operator.Backup(c.context(), c.sendBackup)
}

func (c *call) sendBackup(file io.Reader, size int64) {
	header := c.w.Header()
	header["Cache-Control"] = noStore
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Disposition", `attachment; filename="ticketd.backup"`)
	header.Set("Content-Length", strconv.FormatInt(size, 10))
	// Past this point a failure shows as a reply that is shorter than its length.
	var err error
	for connection := http.NewResponseController(c.w); err == nil; {
		_ = connection.SetWriteDeadline(time.Now().Add(backupPieceTime)) // or else the server's own holds
		_, err = io.CopyN(c.w, file, backupPiece)
	}
}
