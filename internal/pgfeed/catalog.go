package pgfeed

import (
	"context"
	_ "embed"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	//go:embed owner.sql
	ownerSQL string
	//go:embed catalog.sql
	catalogSQL string
)

// withOwner fills in the expression that names a database's owner.
func withOwner(sql string) string { return strings.Replace(sql, "{owner}", ownerSQL, 1) }

const (
	// positionsAtOnce bounds the locks that one read holds, as they come from a table that the whole server shares.
	positionsAtOnce = 200
	readLockTimeout = 100 * time.Millisecond
	scanLockTimeout = 10 * time.Second
)

// A view is one database at one moment. It never changes once it has been read.
type view struct {
	Owner     string      `json:"owner"`   // see owner.sql; empty on a replica
	Started   string      `json:"started"` // when the server started, which tells two URLs of one database from two databases
	NowMS     int64       `json:"now"`     // by the server's clock
	ReadOnly  bool        `json:"readOnly"`
	Sequences []*sequence `json:"sequences"` // none on a replica

	db      *Database
	holders map[string][]*sequence // those that have a record, by the name of ticketd's sequence
}

func (v *view) replica() bool { return v.Owner == "" }

func (v *view) sameDatabase(other *view) bool {
	return v.Owner == other.Owner && v.Started == other.Started
}

// A sequence is one of a database's own.
type sequence struct {
	OID         uint32    `json:"oid"`
	Schema      string    `json:"schema"`
	Name        string    `json:"name"`
	Quoted      string    `json:"quoted"` // schema.name, quoted by the server
	Type        string    `json:"type"`
	Start       int64     `json:"start"`
	Min         int64     `json:"min"`
	Max         int64     `json:"max"`
	Increment   int64     `json:"increment"`
	Cache       int64     `json:"cache"`
	Cycle       bool      `json:"cycle"`
	Comment     string    `json:"comment"`
	MayAlter    bool      `json:"mayAlter"`
	InExtension bool      `json:"inExtension"`
	Columns     []column  `json:"columns"` // the numeric columns that take its values
	Formulas    []formula `json:"formulas"`

	view     *view
	record   *record // nil unless it was adopted
	position int64   // the last value that it gave out, or else its start
	located  bool    // whether position is known
}

// A column's names are quoted by the server.
type column struct {
	Table    string `json:"table"`
	Name     string `json:"name"`
	Type     string `json:"type"`
	Modifier int    `json:"modifier"`
}

func (s *sequence) String() string { return s.Quoted + " in " + s.view.db.name }

// errorf returns an error that names the sequence.
func (s *sequence) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", s, fmt.Errorf(format, args...))
}

// owner is what a record holds if it was written for this very sequence. The OID tells
// a sequence that was dropped and restored from a dump, in the same database too.
func (s *sequence) owner() string { return s.view.Owner + "/" + strconv.FormatUint(uint64(s.OID), 10) }

// largest returns the highest whole number of a type, up to that of a bigint.
func largest(typeName string, modifier int) int64 {
	switch {
	case typeName == "smallint":
		return math.MaxInt16
	case typeName == "integer":
		return math.MaxInt32
	case typeName == "numeric" && modifier >= 4:
		// Less 4, the modifier has the precision in its upper half, and a signed scale in its lowest 11 bits.
		precision, scale := (modifier-4)>>16, ((modifier-4)&0x7ff^0x400)-0x400
		if digits := precision - scale; digits <= 18 {
			return int64(math.Pow10(max(digits, 0))) - 1
		}
	}
	return math.MaxInt64
}

// ownMax returns the MAXVALUE that the sequence's user gave it, or 0 for none.
func (s *sequence) ownMax() int64 {
	switch {
	case s.record != nil && (s.record.OwnMax == 0 || s.Max <= s.record.OwnMax): // otherwise its user has raised it since
		return s.record.OwnMax
	case s.Max == largest(s.Type, 0):
		return 0
	default:
		return s.Max
	}
}

// widest returns the highest value that the sequence's type, its columns and its formulas hold.
func (s *sequence) widest() int64 {
	highest := largest(s.Type, 0)
	for _, c := range s.Columns {
		highest = min(highest, largest(c.Type, c.Modifier))
	}
	for _, f := range s.Formulas {
		highest = min(highest, f.largest())
	}
	return highest
}

// limit returns the highest value that the sequence may ever give out.
func (s *sequence) limit() int64 {
	if own := s.ownMax(); own != 0 {
		return min(own, s.widest())
	}
	return s.widest()
}

// read describes the database, and where each adopted sequence stands.
func (db *Database) read(ctx context.Context) (*view, error) {
	v, err := query[*view](ctx, db, db.readers, request{sql: withOwner(catalogSQL), lockTimeout: scanLockTimeout})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", db, err)
	}
	v.db, v.holders = db, map[string][]*sequence{}
	if v.replica() {
		v.Sequences = nil
	}
	var adopted []*sequence
	for _, s := range v.Sequences {
		s.view = v
		s.record, _ = parseComment(s.Comment)
		if s.record != nil {
			v.holders[s.record.Name] = append(v.holders[s.record.Name], s)
			adopted = append(adopted, s)
		}
	}
	for batch := range slices.Chunk(adopted, positionsAtOnce) {
		if err := db.locate(ctx, batch); err != nil {
			return nil, fmt.Errorf("%s: %w", db, err)
		}
	}
	return v, nil
}

// locate reads positions. It passes over a sequence that is locked or has just been dropped, so
// that one migration does not keep all the others from being fed.
func (db *Database) locate(ctx context.Context, batch []*sequence) error {
	oids := make([]string, len(batch))
	for i, s := range batch {
		oids[i] = strconv.FormatUint(uint64(s.OID), 10)
	}
	sql := `SELECT coalesce(json_object_agg(id, pg_sequence_last_value(id)), '{}')
		FROM unnest('{` + strings.Join(oids, ",") + `}'::oid[]) id WHERE has_sequence_privilege(id, 'SELECT, USAGE')`
	positions, err := query[map[uint32]*int64](ctx, db, db.readers, request{sql: sql, lockTimeout: readLockTimeout})
	switch {
	case errorCode(err) != "" && len(batch) == 1:
		return nil
	case errorCode(err) != "":
		if err := db.locate(ctx, batch[:len(batch)/2]); err != nil {
			return err
		}
		return db.locate(ctx, batch[len(batch)/2:])
	case err != nil:
		return err
	}
	for _, s := range batch {
		position, found := positions[s.OID]
		s.position = s.Start
		if position != nil {
			s.position = *position
		}
		// A position past the cap belongs to a block that another feeder gave it after the catalog was read.
		s.located = found && s.position <= s.Max
	}
	return nil
}

// An extent says how far a sequence and its columns have come.
type extent struct {
	Position int64 `json:"position"` // also if it was restarted there, and has not given it out yet
	Highest  int64 `json:"highest"`  // of its rows, or 0
}

// top returns the highest key that may be in use. An ORM may use a whole increment above each value.
func (e extent) top(s *sequence) int64 { return max(e.Highest, plus(e.Position, s.Increment)) }

// scan reads the sequence's position, and the highest value in its columns.
func (s *sequence) scan(ctx context.Context) (extent, error) {
	highest := []string{"0"}
	for _, c := range s.Columns {
		highest = append(highest, fmt.Sprintf("(SELECT max(%s) FROM %s)", c.Name, c.Table))
	}
	// The function takes the lock that keeps a move from replacing the sequence's file under the SELECT.
	// It comes after the columns, which may take long.
	sql := fmt.Sprintf(`SELECT set_config('ticketd.highest', least(floor(greatest(%s)::numeric), %d)::text, true);
		SELECT pg_sequence_last_value(%d);
		SELECT json_build_object('position', last_value, 'highest', current_setting('ticketd.highest')::int8) FROM %s`,
		strings.Join(highest, ", "), int64(math.MaxInt64), s.OID, s.Quoted)
	db := s.view.db
	found, err := query[extent](ctx, db, db.workers, request{sql: sql, lockTimeout: scanLockTimeout, timeout: scanTimeout})
	if err != nil {
		return found, s.errorf("read the highest key: %w", err)
	}
	return found, nil
}
