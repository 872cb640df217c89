// Package pgtest runs real PostgreSQL servers on loopback, for the tests, the chaos run and the benchmark.
package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ticketd/ticketd/internal/testkit"
)

const (
	// Owner is the role that owns each database. It is no superuser.
	Owner = "app"

	superuser = "postgres"
	nobody    = 65534 // runs the servers for root, whom they refuse
)

// Installations returns the directories that hold the servers to test against. TEST_POSTGRES lists
// them, as PATH does. Without it, there is at most one: that on the PATH, or Debian's.
func Installations() []string {
	if listed := os.Getenv("TEST_POSTGRES"); listed != "" {
		return filepath.SplitList(listed)
	}
	found, _ := filepath.Glob("/usr/lib/postgresql/[1-9][0-9]/bin/postgres")
	onPath, err := exec.LookPath("postgres")
	if err == nil {
		onPath, err = filepath.EvalSymlinks(onPath) // the other programs lie beside the real one
	}
	if err == nil {
		found = append(found, onPath)
	}
	if len(found) == 0 {
		return nil
	}
	return []string{filepath.Dir(found[len(found)-1])}
}

// A Server is PostgreSQL or PgBouncer, with a directory of its own.
type Server struct {
	Bin        string // the directory of its programs
	Host, Port string
	Password   string // of every role

	dir     string
	args    []string // the program and its arguments
	process *exec.Cmd
}

func newServer(bin, password string) (*Server, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(testkit.Host(), "0"))
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	s := &Server{Bin: bin, Password: password}
	s.Host, s.Port, _ = net.SplitHostPort(listener.Addr().String())
	s.dir, err = os.MkdirTemp("", "ticketd-postgres-")
	if err != nil {
		return nil, err
	}
	if os.Geteuid() == 0 {
		err = os.Chown(s.dir, nobody, nobody)
	}
	return s, err
}

// Start runs a new server with settings such as "fsync=off". Close it.
func Start(bin string, settings ...string) (*Server, error) {
	s, err := newServer(bin, rand.Text())
	if err != nil {
		return nil, err
	}
	s.args = s.postgres(settings)
	passwordFile := filepath.Join(s.dir, "password")
	err = os.WriteFile(passwordFile, []byte(s.Password), 0o644) // the directory is private
	if err == nil {
		_, err = s.Run("initdb", "-D", "data", "-U", superuser, "-A", "md5", "--pwfile", passwordFile,
			"-E", "UTF8", "--no-locale", "--no-sync")
	}
	if err == nil {
		err = s.Launch()
	}
	if err == nil {
		err = s.Admin("postgres", fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", Owner, s.Password))
	}
	return s.orClose(err)
}

func (s *Server) postgres(settings []string) []string {
	args := []string{filepath.Join(s.Bin, "postgres"), "-D", "data", "-h", s.Host, "-p", s.Port, "-k", ""}
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	return args
}

func (s *Server) orClose(err error) (*Server, error) {
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Clone starts a server from a base backup of this one: as its replica, or else as a primary of its own.
func (s *Server) Clone(replica bool, settings ...string) (*Server, error) {
	clone, err := newServer(s.Bin, s.Password)
	if err != nil {
		return nil, err
	}
	clone.args = clone.postgres(settings)
	args := []string{"-d", s.URLAs(superuser, "postgres"), "-D", "data", "--checkpoint=fast", "--no-sync"}
	if replica {
		args = append(args, "--write-recovery-conf")
	}
	_, err = clone.Run("pg_basebackup", args...)
	if err == nil {
		err = clone.Launch()
	}
	return clone.orClose(err)
}

// Promote makes a replica a primary.
func (s *Server) Promote() error {
	_, err := s.Run("pg_ctl", "promote", "--wait", "-D", "data")
	return err
}

// Bouncer starts PgBouncer in front of the server. It pools transactions, and wipes the session after each.
func (s *Server) Bouncer(program string) (*Server, error) {
	bouncer, err := newServer(s.Bin, s.Password)
	if err != nil {
		return nil, err
	}
	bouncer.args = []string{program, "pgbouncer.ini"}
	config := fmt.Sprintf("[databases]\n* = host=%s port=%s\n[pgbouncer]\nlisten_addr = %s\nlisten_port = %s\nunix_socket_dir =\n"+
		"auth_type = md5\nauth_file = users\npool_mode = transaction\nserver_reset_query_always = 1\nserver_round_robin = 1\n",
		s.Host, s.Port, bouncer.Host, bouncer.Port)
	users := fmt.Sprintf("%q %q\n%q %q\n", Owner, s.Password, superuser, s.Password)
	err = errors.Join(
		os.WriteFile(filepath.Join(bouncer.dir, "pgbouncer.ini"), []byte(config), 0o644),
		os.WriteFile(filepath.Join(bouncer.dir, "users"), []byte(users), 0o644))
	if err == nil {
		err = bouncer.Launch()
	}
	return bouncer.orClose(err)
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = s.dir
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	cmd.Env = []string{"HOME=" + s.dir, "PATH=" + os.Getenv("PATH"), "LC_ALL=C", "PGCLIENTENCODING=UTF8"}
	return cmd
}

// Run runs one of PostgreSQL's programs in the server's directory, and returns what it printed.
func (s *Server) Run(program string, args ...string) (string, error) {
	output, err := s.command(filepath.Join(s.Bin, program), args...).CombinedOutput()
	if err != nil {
		return string(output), fmt.Errorf("%s: %w: %s", program, err, output)
	}
	return string(output), nil
}

// Launch starts a server that is stopped, and waits until it answers.
func (s *Server) Launch() error {
	log, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	process := s.command(s.args[0], s.args[1:]...)
	process.Stdout, process.Stderr = log, log
	if err := process.Start(); err != nil {
		return err
	}
	s.process = process
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		err = s.Admin("postgres", "SELECT 1")
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			logged, _ := os.ReadFile(log.Name())
			return fmt.Errorf("%s does not answer: %w\n%s", s.args[0], err, logged[max(len(logged)-2000, 0):])
		}
	}
}

// PID returns the ID of the running server's first process.
func (s *Server) PID() int { return s.process.Process.Pid }

// Crash ends the server at once, with no checkpoint. Launch then recovers it from its log.
func (s *Server) Crash() {
	if s.process != nil {
		_ = s.process.Process.Signal(syscall.SIGQUIT) // unlike SIGKILL, this ends its children and frees its shared memory
		_ = s.process.Wait()
		s.process = nil
	}
}

// Close ends the server and deletes its files.
func (s *Server) Close() {
	s.Crash()
	os.RemoveAll(s.dir)
}

// URL is that of a database, for its owner.
func (s *Server) URL(database string) string { return s.URLAs(Owner, database) }

// URLAs is that of a database, for a role that has the server's password.
func (s *Server) URLAs(role, database string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", role, s.Password, net.JoinHostPort(s.Host, s.Port), database)
}

// Admin runs statements as the superuser.
func (s *Server) Admin(database, sql string) error {
	_, err := Query(s.URLAs(superuser, database), sql)
	return err
}

// CreateDatabase makes a database with a name of its own, runs the statements of schema there, and returns the name.
func (s *Server) CreateDatabase(schema string) (string, error) {
	name := "db_" + strings.ToLower(rand.Text()[:8])
	if err := s.Admin("postgres", fmt.Sprintf("CREATE DATABASE %s OWNER %s", name, Owner)); err != nil {
		return "", err
	}
	_, err := Query(s.URL(name), schema)
	return name, err
}

// Dump copies a database into another with pg_dump, which takes options, and pg_restore.
func (s *Server) Dump(fromURL, toURL string, options ...string) error {
	file := rand.Text() + ".dump"
	if _, err := s.Run("pg_dump", append(options, "--format=custom", "--no-sync", "-f", file, "-d", fromURL)...); err != nil {
		return err
	}
	// A restore also reports what it may not do to objects that every database has, such as comment on plpgsql.
	output, err := s.Run("pg_restore", "--no-owner", "-d", toURL, file)
	if err != nil && !strings.Contains(output, "errors ignored on restore") {
		return err
	}
	return nil
}

// Query runs statements on a new connection, and returns the first column of the last one's rows.
func Query(url, sql string) ([]string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	return QueryOn(ctx, conn, sql)
}

// QueryOn is Query on a connection that stays open.
func QueryOn(ctx context.Context, conn *pgconn.PgConn, sql string) ([]string, error) {
	results, err := conn.Exec(ctx, sql).ReadAll()
	if err != nil || len(results) == 0 {
		return nil, err
	}
	var values []string
	for _, row := range results[len(results)-1].Rows {
		values = append(values, string(row[0]))
	}
	return values, nil
}
