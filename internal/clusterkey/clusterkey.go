// Package clusterkey turns the one secret that a cluster's nodes share into the
// key that seals their gossip and the certificate for TLS between them.
//
// There is no certificate authority. Each node derives the same Ed25519 key from
// the secret, and accepts a peer that proves it holds that key too.
package clusterkey

import (
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ticketd/ticketd/internal/secretfile"
)

const keyBytes = 32

type key [keyBytes]byte

// A Ring holds a node's keys. The node speaks with the first and accepts any, so
// a key can be replaced one node at a time.
type Ring struct {
	keys []key
	tls  *tls.Config
}

// Generate returns a new key, as a key file holds it.
func Generate() string {
	var k key
	rand.Read(k[:])
	return hex.EncodeToString(k[:])
}

// Load reads a file with one key, or two during a rotation.
func Load(path string) (*Ring, error) {
	secrets, err := secretfile.Read(path)
	if err != nil {
		return nil, err
	}
	ring := new(Ring)
	for _, secret := range secrets {
		k, err := parse(secret.Text)
		if err != nil {
			return nil, fmt.Errorf("line %d of %s %w", secret.Line, path, err)
		}
		if !slices.Contains(ring.keys, k) {
			ring.keys = append(ring.keys, k)
		}
	}
	ring.tls, err = tlsConfig(ring.keys)
	return ring, err
}

// parse also takes base64, which is how most secret stores write 32 random bytes.
func parse(text string) (key, error) {
	raw, err := hex.DecodeString(text)
	if err != nil {
		raw, err = base64.StdEncoding.DecodeString(text)
	}
	if err != nil || len(raw) != keyBytes {
		return key{}, errors.New("is not a key: it takes 64 hex digits, as 'ticketd keygen' prints them, or 32 bytes in base64")
	}
	return key(raw), nil
}

// derive returns a secret for one purpose, which tells nothing about the others.
// The labels are part of the peer protocol.
func (k key) derive(label string) []byte {
	derived, err := hkdf.Key(sha256.New, k[:], nil, "ticketd "+label, keyBytes)
	if err != nil {
		panic(err) // only for a length that SHA-256 cannot supply
	}
	return derived
}

// GossipKeys returns an AES-256 key for each key of the ring, in its order.
// A nil ring has none.
func (r *Ring) GossipKeys() [][]byte {
	if r == nil {
		return nil
	}
	derived := make([][]byte, len(r.keys))
	for i, k := range r.keys {
		derived[i] = k.derive("gossip")
	}
	return derived
}

// Holds reports whether text spells one of the keys.
func (r *Ring) Holds(text string) bool {
	k, err := parse(text)
	return err == nil && slices.Contains(r.keys, k)
}

// String returns the keys' fingerprints. They are safe to log, and let an
// operator see which nodes hold which key.
func (r *Ring) String() string {
	prints := make([]string, len(r.keys))
	for i, k := range r.keys {
		prints[i] = hex.EncodeToString(k.derive("fingerprint")[:4])
	}
	return strings.Join(prints, ",")
}
