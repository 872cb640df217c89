package servers

import "github.com/ticketd/ticketd/bench/internal/load"

// Empty starts net/http servers whose handler does nothing, each in a process
// of its own as a node is.
func (h *Host) Empty(count int) (endpoints []load.Endpoint, err error) {
	for range count {
		addr, err := h.startEmpty("./internal/empty")
		if err != nil {
			return nil, err
		}
		endpoints = append(endpoints, load.Endpoint{Addr: addr})
	}
	return endpoints, nil
}

// EmptyRedis starts a Go server that answers every Redis command with a constant, and returns its address.
func (h *Host) EmptyRedis() (addr string, err error) { return h.startEmpty("./internal/emptyredis") }

func (h *Host) startEmpty(pkg string) (addr string, err error) {
	binary, err := h.build("bench", pkg)
	if err != nil {
		return "", err
	}
	addrs, err := h.addrs(1)
	if err != nil {
		return "", err
	}
	dir, err := h.TempDir("empty")
	if err != nil {
		return "", err
	}
	p := h.newProcess(dir, binary, addrs[0])
	err = p.Start()
	if err != nil {
		return "", err
	}
	return addrs[0], h.await("the empty server", []*Process{p}, listening(addrs[0]))
}
