package history

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// The files of a saved run.
const (
	RunFile = "run.json"
	OpsFile = "history.jsonl.gz"
)

// Save writes the run into dir: the calls one a line, and the rest beside them.
func (r *Run) Save(dir string) error {
	head, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, RunFile), head, 0o644); err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(dir, OpsFile))
	if err != nil {
		return err
	}
	return errors.Join(r.writeOps(file), file.Close())
}

func (r *Run) writeOps(w io.Writer) error {
	zipped, err := gzip.NewWriterLevel(w, gzip.BestSpeed)
	if err != nil {
		return err
	}
	lines := json.NewEncoder(zipped)
	for _, workload := range r.Workloads {
		for _, op := range r.Ops[workload] {
			if err := lines.Encode(op); err != nil {
				return err
			}
		}
	}
	return zipped.Close()
}

// Load reads what Save wrote. A file that is cut short is an error.
func Load(dir string) (*Run, error) {
	head, err := os.ReadFile(filepath.Join(dir, RunFile))
	if err != nil {
		return nil, fmt.Errorf("%s holds no saved run: %w", dir, err)
	}
	run := &Run{Ops: map[string][]*Op{}}
	if err := json.Unmarshal(head, run); err != nil {
		return nil, fmt.Errorf("%s: %w", RunFile, err)
	}
	file, err := os.Open(filepath.Join(dir, OpsFile))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", OpsFile, err)
	}
	lines := json.NewDecoder(unzipped)
	for line := 1; ; line++ {
		op := new(Op)
		if err := lines.Decode(op); errors.Is(err, io.EOF) {
			return run, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", OpsFile, line, err)
		}
		run.Ops[op.Workload] = append(run.Ops[op.Workload], op)
	}
}
