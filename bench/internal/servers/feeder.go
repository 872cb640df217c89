package servers

import (
	"strings"
)

// PostgresCommand runs `ticketd postgres ARGS` against the cluster, to its end.
func (c *Ticketd) PostgresCommand(args ...string) error {
	command, err := c.postgresArgs(args)
	if err == nil {
		_, err = c.host.Run(command[0], command[1:]...)
	}
	return err
}

// Feeder starts `ticketd postgres feed ARGS`.
func (c *Ticketd) Feeder(args ...string) (*Process, error) {
	command, err := c.postgresArgs(append([]string{"feed"}, args...))
	if err != nil {
		return nil, err
	}
	dir, err := c.host.TempDir("feeder")
	if err != nil {
		return nil, err
	}
	feeder := c.host.newProcess(dir, command...)
	return feeder, feeder.Start()
}

func (c *Ticketd) postgresArgs(args []string) ([]string, error) {
	binary, err := c.host.buildTicketd()
	var urls []string
	for node := range c.Nodes {
		urls = append(urls, c.URL(node))
	}
	return append([]string{binary, "postgres", "--addr", strings.Join(urls, ",")}, args...), err
}
