package clusterkey

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func load(t testing.TB, text string) (*Ring, error) {
	path := filepath.Join(t.TempDir(), "cluster.key")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func ring(t *testing.T, keys ...string) *Ring {
	r, err := load(t, strings.Join(keys, "\n"))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

const fixedKey = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"

// Nodes of different releases must derive the same keys. The expected value is from
// openssl kdf -keylen 32 -kdfopt digest:SHA256 -kdfopt hexkey:KEY -kdfopt info:"ticketd gossip" HKDF
func TestDerivationNeverChanges(t *testing.T) {
	r := ring(t, fixedKey)
	if got, want := hex.EncodeToString(r.GossipKeys()[0]), "9544608a7ac960e42747ec4283836044c731a1ed6ba10afdf94cc2f19e3f3e33"; got != want {
		t.Errorf("the gossip key is %s, want %s", got, want)
	}
	seed := r.tls.Certificates[0].PrivateKey.(interface{ Seed() []byte }).Seed()
	if got, want := hex.EncodeToString(seed), "2ed92ad4fd5fb3f289dd33ed2cd5dc1500248585b15b9148e2469f7a4f8d6d45"; got != want {
		t.Errorf("the TLS key is %s, want %s", got, want)
	}
	if got, want := fmt.Sprint(r), "414cd401"; got != want {
		t.Errorf("a ring prints as %s, want %s", got, want)
	}
}

func TestAKeyFileAsPeopleSaveIt(t *testing.T) {
	raw, _ := hex.DecodeString(fixedKey)
	want := ring(t, fixedKey).GossipKeys()[0]
	for _, text := range []string{
		fixedKey + "\n",
		"\uFEFF" + fixedKey + "\r\n\r\n",
		"# made in March\n  " + strings.ToUpper(fixedKey) + "\t\n",
		base64.StdEncoding.EncodeToString(raw),
		fixedKey + "\n" + fixedKey,
	} {
		if got := ring(t, text).GossipKeys(); len(got) != 1 || !bytes.Equal(got[0], want) {
			t.Errorf("%q gives other keys", text)
		}
	}
}

func TestABadKeyFileIsRefusedWithoutQuotingIt(t *testing.T) {
	for text, want := range map[string]string{
		"\n# none\n":                           "is empty",
		fixedKey[:62]:                          "line 1 of",
		fixedKey + "\n\n" + fixedKey + "z":     "line 3 of",
		strings.Repeat(fixedKey+"\n", 3):       "holds 3 lines",
		strings.Repeat(fixedKey+"\n", 1000):    "larger than 16 KiB",
		"correct horse battery staple, really": "is not a key",
	} {
		_, err := load(t, text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), fixedKey[:16]) {
			t.Errorf("%.80q: %v, want %q", text, err, want)
		}
	}
}

// greet sends a byte each way, and returns what each side made of it.
func greet(t *testing.T, client, server func(net.Conn) net.Conn) (clientErr, serverErr error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	dialled, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer dialled.Close()
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	exchange := func(conn net.Conn) error {
		err := conn.SetDeadline(time.Now().Add(20 * time.Second))
		if err == nil {
			_, err = io.WriteString(conn, "hello")
		}
		if err == nil {
			_, err = conn.Read(make([]byte, 1))
		}
		return Explain(err)
	}
	done := make(chan error)
	go func() { done <- exchange(client(dialled)) }()
	serverErr = exchange(server(accepted))
	accepted.Close()
	return <-done, serverErr
}

func TestOnlyNeighbouringStepsOfARotationConnect(t *testing.T) {
	old, fresh := Generate(), Generate()
	steps := []*Ring{ring(t, old), ring(t, old, fresh), ring(t, fresh, old), ring(t, fresh)}
	for i, client := range steps {
		for j, server := range steps {
			clientErr, serverErr := greet(t, client.Client, server.Server)
			if neighbours := max(i-j, j-i) <= 1; neighbours && (clientErr != nil || serverErr != nil) {
				t.Errorf("step %d dials step %d: %v; %v", i, j, clientErr, serverErr)
			} else if !neighbours && (!errors.Is(clientErr, ErrMismatch) || !errors.Is(serverErr, ErrMismatch)) {
				t.Errorf("step %d dials step %d, and both should know why it fails: %v; %v", i, j, clientErr, serverErr)
			}
		}
	}
}

func TestACopiedCertificateIsNotEnough(t *testing.T) {
	member, stranger := ring(t, Generate()), ring(t, Generate())
	stranger.tls.Certificates[0].Certificate = member.tls.Certificates[0].Certificate
	stranger.tls.VerifyConnection = nil
	if _, err := greet(t, stranger.Client, member.Server); err == nil {
		t.Error("a member accepted the stranger")
	}
	if err, _ := greet(t, member.Client, stranger.Server); err == nil {
		t.Error("a member spoke to the stranger")
	}
}

func TestAPeerWithoutAKeyIsNamed(t *testing.T) {
	plain := func(conn net.Conn) net.Conn { return conn }
	if _, err := greet(t, plain, ring(t, Generate()).Server); !errors.Is(err, ErrMismatch) {
		t.Error(err)
	}
}

func FuzzKey(f *testing.F) {
	f.Add(fixedKey)
	f.Add(base64.StdEncoding.EncodeToString(make([]byte, keyBytes)))
	f.Fuzz(func(t *testing.T, text string) {
		if k, err := parse(text); err == nil {
			if again, err := parse(hex.EncodeToString(k[:])); err != nil || again != k {
				t.Errorf("%q does not survive being written in hex", text)
			}
		}
	})
}
