package servers

import "github.com/ticketd/ticketd/bench/internal/load"

// Empty starts net/http servers whose handler does nothing, each in a process
// of its own as a node is.
func (h *Host) Empty(count int) (endpoints []load.Endpoint, err error) {
	binary, err := h.build("bench", "./internal/empty")
	if err != nil {
		return nil, err
	}
	addrs, err := h.addrs(count)
	if err != nil {
		return nil, err
	}
	for _, addr := range addrs {
		dir, err := h.TempDir("empty")
		if err != nil {
			return nil, err
		}
		p := h.newProcess(dir, binary, addr)
		if err := p.Start(); err != nil {
			return nil, err
		}
		if err := h.await("the empty server", []*Process{p}, listening(addr)); err != nil {
			return nil, err
		}
		endpoints = append(endpoints, load.Endpoint{Addr: addr})
	}
	return endpoints, nil
}
