package httpapi

import (
	"io"
	"net"
	"time"

	"github.com/ticketd/ticketd/server/internal/service"
)

// backupStall is how long a backup waits for its client to read on. It may take as long as it needs in all.
const backupStall = 30 * time.Second

// backup runs beside the request, because fasthttp sends a reply only after its handler has returned.
func backup(c *call, saver service.Saver) error {
	ctx, size, failed := c.context(), make(chan int64), make(chan error, 1)
	from, to := io.Pipe()
	go func() {
		defer to.Close()
		failed <- saver.Backup(ctx, func(file io.Reader, length int64) {
			size <- length
			_, _ = io.Copy(to, file) // a failure shows as a reply that is shorter than its length
		})
	}()
	select {
	case err := <-failed:
		return err
	case length := <-size:
		c.setHeader("Cache-Control", "no-store")
		c.setHeader("Content-Type", "application/octet-stream")
		c.setHeader("Content-Disposition", `attachment; filename="ticketd.backup"`)
		c.http.SetBodyStream(download{from, c.conn}, int(length)) // fasthttp closes it
		return nil
	}
}

// A download is a reply that may take long, provided that it keeps going.
type download struct {
	io.ReadCloser
	conn net.Conn
}

func (d download) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	_ = d.conn.SetWriteDeadline(time.Now().Add(backupStall)) // if it fails, so does the write
	return n, err
}
