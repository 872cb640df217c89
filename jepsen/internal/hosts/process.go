package hosts

import (
	"fmt"
	"os"
	"syscall"

	"github.com/ticketd/ticketd/internal/launch"
)

// Start runs the command line on the host, with its output going to log.
func Start(host Host, log *os.File, words ...string) (*launch.Process, error) {
	// Unlike StdoutPipe, this pipe can still be read once the program has exited.
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	// The shell reports its process ID, as the host knows it, and then becomes the program.
	cmd := host.Command("echo $$; exec " + Quote(words...) + " >&2")
	cmd.Stdout, cmd.Stderr = writer, log
	p, err := launch.Start(cmd)
	writer.Close()
	if err != nil {
		return nil, err
	}
	var pid int
	_, err = fmt.Fscanln(reader, &pid)
	if err != nil || pid <= 1 {
		return nil, fmt.Errorf("%s did not start (see %s): %w", words[0], log.Name(), p.Stop(syscall.SIGKILL, 0))
	}
	p.Send = func(signal syscall.Signal) error { return host.Signal(pid, signal) }
	return p, nil
}
