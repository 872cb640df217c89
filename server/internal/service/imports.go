package service

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/codefile"
	"github.com/ticketd/ticketd/internal/diskspace"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/internal/tablefile"
	"github.com/ticketd/ticketd/server/internal/access"
	"github.com/ticketd/ticketd/server/internal/service/internal/codeimport"
)

const (
	// roomForTheLog is the disk that imports leave free, besides room for the next snapshot.
	roomForTheLog = 32 << 20
	// smallImport may always be used, since any other request may write as much.
	smallImport = 1 << 20
)

// ImportOptions say how to read a file of codes.
type ImportOptions = codeimport.Options

// An ImportReport says what became of the rows.
type ImportReport = codeimport.Report

// Import claims the codes in upload, which it stores first to read it more than once.
func (a Admin) Import(ctx context.Context, upload io.Reader, options ImportOptions) (report ImportReport, err error) {
	options.Separator, err = tablefile.ParseSeparator(options.Separator)
	if err != nil {
		return report, invalid(err)
	}
	slot, err := a.caller.Admit(ctx, access.Imports, a.name)
	if err != nil {
		return report, err
	}
	defer slot.Release()
	job, err := codeimport.Begin(ctx, importTarget{a.s}, a.name, options)
	if err != nil {
		return report, err
	}
	file, err := codefile.Store(&guardedUpload{service: a.s, upload: upload}, a.s.config.FileDir)
	if errors.Is(err, codefile.ErrTooLarge) {
		return report, problem.New(problem.TooLarge, "%v", err)
	} else if onDisk, ok := errors.AsType[*fs.PathError](err); ok {
		return report, problem.New(problem.Overloaded,
			"this node cannot store the file: %v; make room in its data directory, or use another node", onDisk.Err)
	} else if err != nil {
		return report, err
	}
	defer file.Close()
	if err := a.s.config.Log.CatchUp(ctx); err != nil {
		return report, err
	}
	report, err = job.Run(ctx, file)
	err = cmp.Or(err, a.s.awaitJournal(ctx, fsm.CodeSpaces, a.name)) // it has read this node's state
	return report, a.s.awaitPeers(ctx, err)                          // a node may hold one of the codes in memory
}

// An importTarget is the cluster, as an import of codes sees it.
type importTarget struct{ s *Service }

func (t importTarget) Do(ctx context.Context, cmd fsm.Command) error { return t.s.do(ctx, cmd) }

func (t importTarget) Preview(space string, codes []string) (fsm.CodesPreview, error) {
	log := t.s.config.Log
	return log.State().PreviewCodes(space, codes, log.Limits())
}

func (t importTarget) CheckDisk(codes, bytes int64) error {
	spare, err := t.s.spareDisk()
	if need := diskFor(codes, bytes); err == nil && need > max(spare, smallImport) {
		return problem.New(problem.TooLarge,
			"these codes need about %d MiB on each node's disk, and this node can spare %d MiB. Nothing was claimed: enlarge the disks",
			need>>20, spare>>20)
	}
	return err
}

// diskFor estimates the disk that imported values take, if their texts have so many bytes in all. Each is
// in the log, whose pages may be half empty, and for a while in two snapshots.
func diskFor(values, bytes int64) int64 {
	const copies, overhead = 4, 4
	return copies * (bytes + overhead*values)
}

// spareDisk returns how much of this node's disk an import may take. A node halts when it cannot write its log.
func (s *Service) spareDisk() (int64, error) {
	dir := cmp.Or(s.config.FileDir, os.TempDir())
	free, err := diskspace.Free(dir)
	kept := int64(roomForTheLog)
	// The next snapshot is as large as the last. One that is replaced during the walk is left out.
	_ = filepath.Walk(filepath.Join(dir, "snapshots"), func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			kept += info.Size()
		}
		return nil
	})
	return max(free-kept, 0), err
}

// A guardedUpload fails before the file that it is copied to fills the disk. It looks
// again after each MiB, because the log and other imports use the same disk.
type guardedUpload struct {
	service   *Service
	upload    io.Reader
	unchecked int
}

func (g *guardedUpload) Read(p []byte) (int, error) {
	if g.unchecked > smallImport {
		spare, err := g.service.spareDisk()
		if err != nil {
			return 0, err
		}
		if spare < smallImport {
			// Clients take a 503 to the next node, whose disk is likely no larger.
			return 0, problem.New(problem.TooLarge, "the file would leave this node's disk too little room for its log. "+
				"Nothing was claimed: export only the column with the codes, or enlarge the disks")
		}
		g.unchecked = 0
	}
	n, err := g.upload.Read(p)
	g.unchecked += n
	return n, err
}
