package servers

import (
	"net"
	"regexp"
)

// Redis starts the installed Redis, syncing every write before its reply, and
// returns its address.
func (h *Host) Redis() (addr string, err error) {
	server, err := Find("redis-server", "redis")
	if err != nil {
		return "", err
	}
	banner, err := h.Run(server, "--version")
	if err != nil {
		return "", err
	}
	h.Versions = append(h.Versions, "Redis "+regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(banner))
	dir, err := h.TempDir("redis")
	if err != nil {
		return "", err
	}
	addrs, err := h.addrs(1)
	if err != nil {
		return "", err
	}
	ip, port, _ := net.SplitHostPort(addrs[0])
	p := h.newProcess(dir, server, "--bind", ip, "--port", port, "--dir", dir, "--save", "", "--appendonly", "yes", "--appendfsync", "always")
	if err := p.Start(); err != nil {
		return "", err
	}
	return addrs[0], h.await("Redis", []*Process{p}, listening(addrs[0]))
}
