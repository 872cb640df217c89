package cluster

import (
	"io"
	"runtime"
)

// A pipe reads what a function writes. The function runs from the first Read
// until it ends, the pipe is closed, or the collector finds the pipe abandoned.
type pipe struct {
	write   func(io.Writer) error // nil once it has been started
	out     *io.PipeReader
	in      *io.PipeWriter
	cleanup runtime.Cleanup
}

func newPipe(write func(io.Writer) error) *pipe {
	p := &pipe{write: write}
	p.out, p.in = io.Pipe()
	return p
}

func (p *pipe) Read(buf []byte) (int, error) {
	if write, in := p.write, p.in; write != nil {
		p.write, p.cleanup = nil, runtime.AddCleanup(p, func(out *io.PipeReader) { out.Close() }, p.out)
		go func() { in.CloseWithError(write(in)) }()
	}
	n, err := p.out.Read(buf)
	if err != nil {
		p.cleanup.Stop()
	}
	return n, err
}

func (p *pipe) Close() error {
	p.cleanup.Stop()
	return p.out.Close()
}
