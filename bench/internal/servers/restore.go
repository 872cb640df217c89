package servers

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// RestoreArchive runs `ticketd archive restore`, without its wait for a young record. It returns how long that
// took and the largest resident set that it saw, and fails unless the restore was exact.
func (h *Host) RestoreArchive(archive string) (took time.Duration, peakMemory int64, err error) {
	binary, err := h.buildTicketd()
	if err != nil {
		return 0, 0, err
	}
	dir, err := h.TempDir("restored")
	if err != nil {
		return 0, 0, err
	}
	defer os.RemoveAll(dir)
	data := filepath.Join(dir, "n1")
	p := h.newProcess(data, binary, "archive", "restore", archive, "--data-dir", data, "--name", "n1", "--force", "--json")
	began := time.Now()
	if err := p.Start(); err != nil {
		return 0, 0, err
	}
	// The system's own figure for the peak would include this process's, from which the child was forked.
	for !p.latest.ExitsWithin(10*time.Millisecond) && h.ctx.Err() == nil {
		memory, _ := p.Memory() // it may just have ended
		peakMemory = max(peakMemory, memory)
	}
	took = time.Since(began)
	output, err := os.ReadFile(data + ".log")
	if err == nil && !bytes.Contains(output, []byte(`"exact":true`)) {
		err = fmt.Errorf("the restore was not exact: %s", output)
	}
	return took, peakMemory, err
}
