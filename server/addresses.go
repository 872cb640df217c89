package server

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/ticketd/ticketd/fsm"
)

// Check refuses what cannot work or would not be safe, and fills in the host to advertise.
func (c *Config) Check() error {
	if err := c.Cluster.Check(); err != nil {
		return err
	}
	if (c.Secrets.TLSCert == "") != (c.Secrets.TLSKey == "") {
		return errors.New("--tls-cert and --tls-key go together; give both, even if they are one file")
	}
	if name := c.SentinelName; name != "" && fsm.CheckName(name) != nil {
		return fmt.Errorf("%.140q is not a valid --sentinel-name: use up to 128 letters, digits and . _ : -, starting with a letter or digit", name)
	}
	if c.DrainDelay < 0 || c.DrainDelay > maxDrainDelay {
		return fmt.Errorf("--drain-delay must be from 0 to %v, not %v", maxDrainDelay, c.DrainDelay)
	}
	hosts := map[string]net.IP{}
	for _, listen := range []struct{ flag, addr string }{
		{"--http-addr", c.HTTPAddr}, {"--raft-addr", c.Cluster.RaftAddr}, {"--gossip-addr", c.Cluster.GossipAddr},
		{"--resp-addr", cmp.Or(c.RESPAddr, c.HTTPAddr)}, // it may be left out
	} {
		resolved, err := net.ResolveTCPAddr("tcp", listen.addr)
		if err != nil || listen.addr == "" {
			return fmt.Errorf("%s: %.100q is not a HOST:PORT to listen on", listen.flag, listen.addr)
		}
		if err := c.checkExposure(listen.flag, listen.addr, resolved.IP); err != nil {
			return err
		}
		hosts[listen.flag] = resolved.IP
		if !resolved.IP.IsLoopback() {
			c.Cluster.Archive.Required = true
		}
	}
	err := cmp.Or(
		c.checkEncryption("--http-addr", c.HTTPAddr, hosts["--http-addr"]),
		c.checkEncryption("--resp-addr", c.RESPAddr, hosts["--resp-addr"]),
	)
	if err != nil {
		return err
	}

	if host := c.Cluster.Advertise; host != "" {
		if _, _, err := net.SplitHostPort(host); err == nil {
			return fmt.Errorf("--advertise takes a host without a port, not %.100q", host)
		}
		c.Cluster.Advertise = strings.Trim(host, "[]") // an IPv6 address, as the other flags spell it
		return nil
	}
	c.Cluster.Advertise, err = peerHost(hosts["--raft-addr"], hosts["--gossip-addr"])
	return err
}

// peerHost returns the one host at which both peer ports can be reached.
func peerHost(raft, gossip net.IP) (string, error) {
	switch {
	case everywhere(raft) && everywhere(gossip):
		return soleAddress()
	case everywhere(raft):
		return gossip.String(), nil
	case everywhere(gossip) || raft.Equal(gossip):
		return raft.String(), nil
	default:
		return "", fmt.Errorf("--raft-addr is on %s and --gossip-addr on %s; peers need both on one host", raft, gossip)
	}
}

func everywhere(ip net.IP) bool { return ip == nil || ip.IsUnspecified() }

// soleAddress returns this machine's IPv4 address, if there is no doubt about it.
func soleAddress() (string, error) {
	addrs, _ := net.InterfaceAddrs() // with none, the user is asked
	var found []string
	for _, addr := range addrs {
		if network, ok := addr.(*net.IPNet); ok && network.IP.To4() != nil && network.IP.IsGlobalUnicast() {
			found = append(found, network.IP.String())
		}
	}
	if len(found) != 1 {
		return "", errors.New("this node listens on every address and cannot tell at which its peers reach it; give that with --advertise HOST")
	}
	return found[0], nil
}

// advertised returns where clients reach a listener.
func (c *Config) advertised(listening net.Addr) string {
	addr := listening.(*net.TCPAddr)
	if everywhere(addr.IP) {
		return net.JoinHostPort(c.Cluster.Advertise, strconv.Itoa(addr.Port))
	}
	return addr.String()
}
