package servers

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ticketd/ticketd/bench/internal/load"
	"github.com/ticketd/ticketd/internal/launch"
)

// nobody is the user that runs PostgreSQL for root, whom it refuses.
const nobody = 65534

// Postgres is one running PostgreSQL server.
type Postgres struct {
	ctx context.Context
	url string
}

// Postgres starts the installed PostgreSQL with its default settings, which
// sync every commit, and runs the statements of schema.
func (h *Host) Postgres(schema string) (*Postgres, error) {
	initdb, err := Find("initdb", "postgresql")
	if err != nil {
		return nil, err
	}
	server, err := Find("postgres", "postgresql")
	if err != nil {
		return nil, err
	}
	dir, err := h.TempDir("postgres")
	if err != nil {
		return nil, err
	}
	addrs, err := h.addrs(1)
	if err != nil {
		return nil, err
	}
	ip, port, _ := net.SplitHostPort(addrs[0])
	password, passwordFile, data := rand.Text(), filepath.Join(dir, "password"), filepath.Join(dir, "data")
	if err := os.WriteFile(passwordFile, []byte(password), 0o644); err != nil { // dir is private
		return nil, err
	}
	p := h.newProcess(dir, server, "-D", data, "-h", ip, "-p", port, "-k", "")
	p.stopSignal = syscall.SIGQUIT // it then ends its children and frees its shared memory
	if os.Geteuid() == 0 {
		p.user = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := errors.Join(os.Chown(dir, nobody, nobody), os.Chown(passwordFile, nobody, nobody)); err != nil {
			return nil, err
		}
	}
	if _, err := launch.Output(p.command(initdb, "-D", data, "-U", "bench", "-A",
		"password", "--pwfile", passwordFile, "--no-sync")); err != nil {
		return nil, err
	}
	if err := p.Start(); err != nil {
		return nil, err
	}

	db := &Postgres{ctx: h.ctx, url: fmt.Sprintf("postgres://bench:%s@%s/postgres?sslmode=disable", password, addrs[0])}
	var conn *pgconn.PgConn
	err = h.await("PostgreSQL", []*Process{p}, func() (err error) {
		conn, err = pgconn.Connect(h.ctx, db.url)
		return err
	})
	if err != nil {
		return nil, err
	}
	defer conn.Close(h.ctx)
	version, _, _ := strings.Cut(conn.ParameterStatus("server_version"), " ")
	h.Versions = append(h.Versions, "PostgreSQL "+version)
	return db, conn.Exec(h.ctx, schema).Close()
}

// Query connects clients that run a prepared statement. It must return one
// bigint: the last value of a block of size.
func (db *Postgres) Query(statement string, size int64) load.Dialer {
	return func(int) (load.Client, error) {
		conn, err := pgconn.Connect(db.ctx, db.url)
		if err != nil {
			return nil, err
		}
		client := &postgresClient{conn: conn, size: size}
		if _, err := conn.Prepare(db.ctx, "take", statement, nil); err != nil {
			client.Close()
			return nil, err
		}
		return client, nil
	}
}

type postgresClient struct {
	conn *pgconn.PgConn
	size int64
}

var binaryFormat = []int16{1}

func (c *postgresClient) Take() (load.Span, error) {
	// With any other context, pgconn would set up a watcher for each request.
	rows := c.conn.ExecPrepared(context.Background(), "take", nil, nil, binaryFormat)
	var last int64
	for rows.NextRow() {
		last = int64(binary.BigEndian.Uint64(rows.Values()[0]))
	}
	_, err := rows.Close()
	return load.Span{First: last - c.size + 1, Last: last}, err
}

func (c *postgresClient) Close() error { return c.conn.Conn().Close() }
