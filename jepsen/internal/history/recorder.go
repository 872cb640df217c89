package history

import (
	"maps"
	"sync"
	"time"
)

// Recorder collects calls from many goroutines.
type Recorder struct {
	began time.Time
	mu    sync.Mutex
	ops   map[string][]*Op
}

// NewRecorder starts the run's clock.
func NewRecorder() *Recorder {
	return &Recorder{began: time.Now(), ops: map[string][]*Op{}}
}

// Now returns the time since the run began.
func (r *Recorder) Now() time.Duration { return time.Since(r.began) }

// Record adds a finished call, which must not change afterwards.
func (r *Recorder) Record(op *Op) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ops[op.Workload] = append(r.ops[op.Workload], op)
}

// Ops returns the calls so far. The slices are shared: do not change them.
func (r *Recorder) Ops() map[string][]*Op {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.ops)
}
