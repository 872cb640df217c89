// Package publicid hides what an ID gives away, such as how many orders a shop
// has had, by encrypting it into 11 letters and digits that decrypt to it again.
//
// A public ID is the ID as 11 base62 characters (0-9, a-z, A-Z) under FF1, with
// an AES-256 key and an empty tweak. It is not signed: about one string in six
// decrypts to some ID, so a lookup must still check who may see the result.
package publicid

import (
	"fmt"
	"math"

	"github.com/ticketd/ticketd/id/alphabet"
	"github.com/ticketd/ticketd/id/ff1"
)

const (
	// Length is the number of characters in every public ID.
	Length = 11
	// KeySize is the number of bytes in a key.
	KeySize = 32

	// FF1 works on halves, which is as well: 62^11 does not fit a uint64.
	leftLength = Length / 2
)

// A Cipher turns IDs into public IDs and back. Goroutines may share it.
type Cipher struct {
	ff1 *ff1.Cipher
}

// New returns the cipher for a key of [KeySize] bytes.
func New(key []byte) (*Cipher, error) {
	if len(key) != KeySize {
		return nil, fmt.Errorf("a key for public IDs has %d bytes, not %d; one in hex must be decoded first", KeySize, len(key))
	}
	cipher, err := ff1.New(key, nil, alphabet.Base62.Radix(), Length)
	if err != nil {
		return nil, err
	}
	return &Cipher{ff1: cipher}, nil
}

// Encrypt returns the public ID of id, which must not be negative.
func (c *Cipher) Encrypt(id int64) (string, error) {
	var buf [Length]byte
	text, err := c.Append(buf[:0], id)
	return string(text), err
}

// Append appends the public ID of id to dst. It allocates only if dst lacks room.
func (c *Cipher) Append(dst []byte, id int64) ([]byte, error) {
	if id < 0 {
		return dst, fmt.Errorf("%d is not an ID: IDs are never negative", id)
	}
	left, right := c.ff1.Encrypt(c.ff1.Split(uint64(id)))
	dst = alphabet.Base62.Append(dst, left, leftLength)
	return alphabet.Base62.Append(dst, right, Length-leftLength), nil
}

// Decrypt returns the ID behind a public ID. It allocates only an error.
func (c *Cipher) Decrypt(public string) (int64, error) {
	if len(public) != Length {
		return 0, malformed(public)
	}
	left, leftErr := alphabet.Base62.Decode(public[:leftLength])
	right, rightErr := alphabet.Base62.Decode(public[leftLength:])
	if leftErr != nil || rightErr != nil {
		return 0, malformed(public)
	}
	id, ok := c.ff1.Join(c.ff1.Decrypt(left, right))
	if !ok || id > math.MaxInt64 {
		return 0, fmt.Errorf("%q is not the public ID of any ID under this key; check it, and its letter case", public)
	}
	return int64(id), nil
}

func malformed(public string) error {
	return fmt.Errorf("%.40q is not a public ID, which is %d letters and digits", public, Length)
}
