// Package pgfeed keeps the keys of several PostgreSQL databases apart, with no change to their applications.
//
// Each database keeps its own sequences, and ticketd decides which block each one counts in. A
// sequence's MINVALUE and MAXVALUE are the ends of its block, so it cannot leave the block whatever
// becomes of the feeder. All that a feeder must know is in the sequence's comment (see record), and
// each change is one statement that first checks what the feeder has read (see alter.sql). So any
// number of feeders may run, and any of them may be killed or paused.
package pgfeed

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// oldestServer is the first version in which ALTER SEQUENCE is a part of its transaction.
	oldestServer = 10

	// One connection is kept for reading, so that changes which wait for locks do not blind the feeder.
	workConnections = 4

	connectTimeout = 10 * time.Second
	queryTimeout   = 30 * time.Second
	scanTimeout    = time.Hour // for the highest value of a column, which may have no index
)

// A Database is one shard. It connects when it is first used, and again after a failure.
type Database struct {
	name    string
	config  *pgconn.Config
	readers pool
	workers pool
}

// A pool holds a slot for each connection that may be open. A slot is nil until it is used.
type pool chan *pgconn.PgConn

func newPool(size int) pool {
	slots := make(pool, size)
	for range size {
		slots <- nil
	}
	return slots
}

// Open takes what libpq takes: a URL or keyword=value pairs, completed by the PG* variables and
// the password file. Its errors never quote the text, which may hold a password.
func Open(url string) (*Database, error) {
	if strings.TrimSpace(url) == "" {
		return nil, errors.New("it is empty")
	}
	config, err := pgconn.ParseConfig(url)
	if fileErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fileErr
	}
	// An @ or a / in a password ends it early, and its rest would be printed as the host or the database.
	if err != nil || strings.Contains(url, "://") && strings.Contains(config.Host+config.Database, "@") {
		return nil, errors.New("write it as postgres://USER@HOST:PORT/DATABASE or as keyword=value pairs, " +
			"check its options, and percent-encode any of @ : / ? # % in a URL's password")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "ticketd")
	return &Database{
		name:    net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))) + "/" + cmp.Or(config.Database, config.User),
		config:  config,
		readers: newPool(1),
		workers: newPool(workConnections),
	}, nil
}

// String returns host:port/database.
func (db *Database) String() string { return db.name }

// Close ends the connections. Nothing may be using the database.
func (db *Database) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	for _, slots := range []pool{db.readers, db.workers} {
		for range cap(slots) {
			if conn := <-slots; conn != nil {
				conn.Close(ctx)
			}
		}
	}
}

// A request is SQL that goes to the server as one message, and runs there as one transaction. It
// leaves nothing behind in the session, so PgBouncer may hand the connection to anyone afterwards.
type request struct {
	sql         string
	lockTimeout time.Duration
	timeout     time.Duration // queryTimeout if zero
}

// settings undo whatever defaults of the role or the database would make a request wrong. Above READ
// COMMITTED, a check would not see what was committed while it waited for its lock. With
// row_security off, a policy that would hide rows is an error. A cap must not be lost in a crash.
const settings = `SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
SET LOCAL search_path = pg_catalog, pg_temp;
SET LOCAL row_security = off;
SET LOCAL statement_timeout = 0;
SET LOCAL lock_timeout = %d;
SELECT set_config('jit', 'off', true) WHERE current_setting('jit', true) = 'on';
SELECT set_config('synchronous_commit', 'local', true) WHERE current_setting('synchronous_commit') = 'off';
`

// errNotSent marks a failure after which the server cannot have run the request.
var errNotSent = errors.New("cannot connect")

// run returns the rows of the request's last statement.
func (db *Database) run(ctx context.Context, slots pool, req request) ([][][]byte, error) {
	var conn *pgconn.PgConn
	select {
	case conn = <-slots:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	defer func() { slots <- conn }()

	ctx, cancel := context.WithTimeout(ctx, cmp.Or(req.timeout, queryTimeout))
	defer cancel()
	if conn == nil || !alive(ctx, conn) {
		var err error
		conn, err = db.connect(ctx)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", errNotSent, err)
		}
	}
	results, err := conn.Exec(ctx, fmt.Sprintf(settings, req.lockTimeout.Milliseconds())+req.sql).ReadAll()
	conn.CustomData()[lastUse] = time.Now()
	if err != nil {
		return nil, err
	}
	return results[len(results)-1].Rows, nil
}

const lastUse = "last use"

// alive pings a connection that has been idle. A move that is sent on a dead one would burn its block.
func alive(ctx context.Context, conn *pgconn.PgConn) bool {
	used, _ := conn.CustomData()[lastUse].(time.Time)
	if conn.IsClosed() || time.Since(used) < 2*time.Second {
		return !conn.IsClosed()
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if err := conn.Ping(ctx); err != nil {
		conn.Close(ctx)
	}
	return !conn.IsClosed()
}

func (db *Database) connect(ctx context.Context) (*pgconn.PgConn, error) {
	conn, err := pgconn.ConnectConfig(ctx, db.config)
	if err != nil {
		return nil, err
	}
	version := conn.ParameterStatus("server_version")
	var major int
	if _, err := fmt.Sscanf(version, "%d", &major); err != nil || major < oldestServer {
		conn.Close(ctx)
		return nil, fmt.Errorf("it runs PostgreSQL %s, and %d or later is needed", version, oldestServer)
	}
	return conn, nil
}

// query runs a request whose last statement returns one JSON value.
func query[T any](ctx context.Context, db *Database, slots pool, req request) (T, error) {
	var value T
	rows, err := db.run(ctx, slots, req)
	if err != nil {
		return value, err
	}
	if len(rows) != 1 {
		return value, fmt.Errorf("the server answered with %d rows, not one", len(rows))
	}
	return value, json.Unmarshal(rows[0][0], &value)
}

var literalEscapes = strings.NewReplacer(`\`, `\\`, `'`, `''`)

// literal quotes text in the one way that does not depend on standard_conforming_strings.
func literal(text string) string { return "E'" + literalEscapes.Replace(text) + "'" }

// PostgreSQL's error codes, and the one that alter.sql raises.
const (
	codeLockTimeout = "55P03"
	codeDeadlock    = "40P01"
	codeChanged     = "TD001"
)

// errorCode returns the SQLSTATE of a statement that the server has refused and rolled back, or else "".
// A broken connection, which a pooler reports as class 08, leaves open whether it was committed.
func errorCode(err error) string {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || refusal.SeverityUnlocalized != "ERROR" || strings.HasPrefix(refusal.Code, "08") {
		return ""
	}
	return refusal.Code
}
