package access

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/secretfile"
)

const (
	// secretPrefix lets people and scanners recognise a token that a node has made.
	secretPrefix = "tkd_"
	// keygenLength is how many hex digits 'ticketd keygen' prints.
	keygenLength = 64

	minAdminLength = 16
	maxAdminLength = 256
)

// NewSecret returns the secret of a new token, and what the cluster keeps of it.
func NewSecret() (string, fsm.TokenHash) {
	secret := secretPrefix + rand.Text()
	return secret, hash(secret)
}

// mayBeSecret reports whether a node or 'ticketd keygen' may have made a text. Anything else is refused
// without asking the leader. So no password opens a token, even if its hash was given as the token's.
func mayBeSecret(text string) bool {
	return strings.HasPrefix(text, secretPrefix) || len(text) == keygenLength && strings.Trim(text, "0123456789abcdef") == ""
}

// hash needs no salt or stretching, for a secret is at least 128 random bits.
func hash(secret string) fsm.TokenHash {
	var onStack [maxAdminLength]byte
	return sha256.Sum256(append(onStack[:0], secret...))
}

// LoadAdminTokens reads a file with one admin token, or two during a rotation.
func LoadAdminTokens(path string) ([]string, error) {
	secrets, err := secretfile.Read(path)
	if err != nil {
		return nil, err
	}
	var tokens []string
	for _, secret := range secrets {
		text := secret.Text
		unprintable := strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
		if len(text) < minAdminLength || len(text) > maxAdminLength || unprintable {
			return nil, fmt.Errorf(
				"line %d of %s is not a token: it takes %d to %d ASCII characters and no spaces; 'ticketd keygen' prints one",
				secret.Line, path, minAdminLength, maxAdminLength)
		}
		tokens = append(tokens, text)
	}
	return tokens, nil
}
