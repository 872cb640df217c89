package servers

import (
	"path/filepath"
	"time"

	"github.com/ticketd/ticketd/bench/internal/cloud"
	"github.com/ticketd/ticketd/internal/release"
)

// slowness is what a host imposes on its servers. The zero value imposes nothing.
type slowness struct {
	disk      *cloud.Disk
	roundTrip time.Duration
}

// ImitateCloud slows the clusters of ticketd and etcd that are started from now until Reset. Each of their syncs
// takes so much longer, and so does each round trip between two nodes. Clients reach a node with no delay.
func (h *Host) ImitateCloud(sync, roundTrip time.Duration) error {
	disk, err := cloud.NewDisk(sync)
	if err != nil {
		return err
	}
	h.slow, h.connections = slowness{disk, roundTrip}, append(h.connections, disk)
	return nil
}

// advertised returns the addresses at which other nodes are to reach those that listen on addrs.
func (h *Host) advertised(addrs []string) ([]string, error) {
	if h.slow.roundTrip == 0 {
		return addrs, nil
	}
	var far []string
	for _, addr := range addrs {
		link, err := cloud.NewLink(addr, h.slow.roundTrip)
		if err != nil {
			return nil, err
		}
		h.connections, far = append(h.connections, link), append(far, cloud.Far(addr))
	}
	return far, nil
}

// placeApart returns the flags with which ticketd nodes reach each other over slow links, if the host has those.
// A node advertises one host for both of its ports, so it moves their gossip to that host, where it is not delayed.
func (h *Host) placeApart(raftAddrs, gossipAddrs []string) (flags []string, err error) {
	if h.slow.roundTrip == 0 {
		return nil, nil
	}
	for i, addr := range gossipAddrs {
		gossipAddrs[i] = cloud.Far(addr)
	}
	_, err = h.advertised(raftAddrs)
	return []string{"--advertise", cloud.FarHost}, err
}

// buildRelease builds the latest release out of git.
func (h *Host) buildRelease() (string, error) {
	source, err := release.Source(h.ctx)
	if err != nil {
		return "", err
	}
	binary := filepath.Join(h.dir, "ticketd-release")
	_, err = h.Run("go", "build", "-C", source, "-buildvcs=false", "-o", binary, "./cmd/ticketd")
	return binary, err
}
