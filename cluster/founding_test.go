package cluster

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/testkit"
)

// Names under .test stand for the addresses that they spell, with dashes for dots
// and "v6" for ::1: 127-0-0-1.v6.test. The resolver uses no socket.
func init() {
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go answerDNS(server)
		return client, nil
	}}
}

func answerDNS(conn net.Conn) {
	defer conn.Close()
	var size uint16
	var m dnsmessage.Message
	if binary.Read(conn, binary.BigEndian, &size) != nil {
		return
	}
	query := make([]byte, size)
	if _, err := io.ReadFull(conn, query); err != nil || m.Unpack(query) != nil {
		return
	}
	m.Response, m.Authoritative, m.Additionals = true, true, nil
	question := m.Questions[0]
	header := dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET}
	for label := range strings.SplitSeq(question.Name.String(), ".") {
		if ip, err := netip.ParseAddr(strings.ReplaceAll(label, "-", ".")); err == nil && question.Type == dnsmessage.TypeA {
			m.Answers = append(m.Answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.AResource{A: ip.As4()}})
		} else if label == "v6" && question.Type == dnsmessage.TypeAAAA {
			m.Answers = append(m.Answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.AAAAResource{AAAA: netip.IPv6Loopback().As16()}})
		}
	}
	reply, _ := m.Pack()
	_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
}

// seedName returns a seed whose name stands for the hosts.
func seedName(port string, hosts ...string) string {
	return strings.NewReplacer(".", "-", " ", ".").Replace(strings.Join(hosts, " ")) + ".test.:" + port
}

// The silent address may be that of a survivor, which holds the real cluster.
func TestNoClusterIsFoundedWhileOneAddressOfANameIsSilent(t *testing.T) {
	r := newRig(t)
	if r.host == "127.0.0.1" {
		t.Skip("this system has only one loopback address")
	}
	r.add()
	_, port, _ := net.SplitHostPort(r.configs[0].GossipAddr)
	r.kill(0)
	hosts := []string{r.host}
	for i := range 3 {
		hosts = append(hosts, fmt.Sprintf("%s.%d", r.host[:strings.LastIndex(r.host, ".")], 252+i))
	}
	for _, host := range hosts[1:] {
		r.add(expect(3), func(c *Config) {
			c.Advertise, c.RaftAddr, c.GossipAddr, c.Join = host, host+":0", host+":"+port, []string{seedName(port, hosts...)}
		})
	}
	for i := 1; i <= 3; i++ {
		r.until("the three see each other", func() bool { return len(r.nodes[i].gossip.Present()) == 3 })
		r.waitsFor(i, "no answer from "+r.configs[0].GossipAddr)
	}
}

func TestNoClusterIsFoundedWhileAnotherFoundersSeedIsSilent(t *testing.T) {
	r := newRig(t)
	seed := r.add()
	r.kill(seed)
	first := r.add(expect(3), func(c *Config) { c.Join = nil }) // it has the lowest ID, and so would found it
	r.add(expect(3), func(c *Config) { c.Join = c.Join[1:] })
	r.add(expect(3))
	r.waitsFor(first, "n4 has no answer from "+r.configs[seed].GossipAddr)
}

func TestANameMayAlsoHaveAnAddressOfTheOtherIPVersion(t *testing.T) {
	r := newRig(t)
	r.add(expect(3))
	_, port, _ := net.SplitHostPort(r.configs[0].GossipAddr)
	for range 2 {
		r.add(expect(3), func(c *Config) { c.Join = []string{seedName(port, r.host, "v6")} })
	}
	r.ready()
}

func TestANewClusterHasTheNewestFormatOnEveryNode(t *testing.T) {
	r := startRig(t)
	r.add()
	r.ready()
	r.killAll()
	for i := range r.nodes {
		data := testkit.Must(store.Read(store.Config{Dir: r.configs[i].DataDir}))(t)
		data.Close()
		if state, directory := r.readDataDir(i).state.Format(), data.Format(); state != fsm.NewestFormat || directory != fsm.NewestFormat {
			t.Errorf("n%d has a state of format %d in a directory of format %d", i+1, state, directory)
		}
	}
}
