// Package ff1 is the format-preserving cipher FF1 of NIST SP 800-38G: a keyed
// permutation of all strings of one length in one radix.
//
// FF1 works on a string's two halves, and so does this package: each is given
// as the number that its digits spell. The left half has length/2 digits and
// the right has the rest. Halves of up to ten digits fit a uint64, so a call
// costs ten AES blocks and no allocation.
package ff1

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/subtle"
	"encoding/binary"
	"fmt"
	"math/bits"
	"sync"
)

// MinDomain is the fewest strings, radix^length, that FF1 is secure for.
const MinDomain = 1_000_000

const (
	maxRadix  = 64
	maxLength = 20
	maxTweak  = 256
	rounds    = 10
)

// A Cipher permutes the strings of one radix and length. Goroutines may share it.
type Cipher struct {
	aes     cipher.Block
	modulus [2]uint64 // radix^digits of the left half and of the right
	// halfBytes is the standard's b: how many bytes a half takes in a round's input.
	halfBytes int
	// A round's input differs from another's only in its last block. This is
	// the CBC-MAC of all before that block, XORed with the block's fixed part.
	prefixHigh, prefixLow uint64
}

// A buffer handed to a cipher.Block escapes to the heap, so they are reused.
var blocks = sync.Pool{New: func() any { return new([aes.BlockSize]byte) }}

// New returns the cipher for an AES key of 16, 24 or 32 bytes, a radix of 2 to
// 64 and a length of at most 20. The tweak may be empty, and has at most 256 bytes.
func New(key, tweak []byte, radix, length int) (*Cipher, error) {
	if radix < 2 || radix > maxRadix || length < 2 || length > maxLength {
		return nil, fmt.Errorf("ff1: radix %d and length %d: want 2 to %d and 2 to %d", radix, length, maxRadix, maxLength)
	}
	if len(tweak) > maxTweak {
		return nil, fmt.Errorf("ff1: a tweak has at most %d bytes", maxTweak)
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, fmt.Errorf("ff1: %w", err)
	}
	c := &Cipher{aes: block, modulus: [2]uint64{power(radix, length/2), power(radix, length-length/2)}}
	if high, domain := bits.Mul64(c.modulus[0], c.modulus[1]); high == 0 && domain < MinDomain {
		return nil, fmt.Errorf("ff1: radix %d and length %d make %d strings, fewer than %d", radix, length, domain, MinDomain)
	}
	c.halfBytes = (bits.Len64(c.modulus[1]-1) + 7) / 8

	// The standard's P and Q, with zeros for the round's number and its half.
	input := []byte{1, 2, 1, 0, 0, byte(radix), rounds, byte(length / 2)}
	input = binary.BigEndian.AppendUint32(input, uint32(length))
	input = binary.BigEndian.AppendUint32(input, uint32(len(tweak)))
	input = append(input, tweak...)
	padding := -(len(tweak) + 1 + c.halfBytes) & (aes.BlockSize - 1)
	input = append(input, make([]byte, padding+1+c.halfBytes)...)

	mac := make([]byte, aes.BlockSize)
	for ; len(input) > aes.BlockSize; input = input[aes.BlockSize:] {
		subtle.XORBytes(mac, mac, input)
		block.Encrypt(mac, mac)
	}
	subtle.XORBytes(mac, mac, input)
	c.prefixHigh, c.prefixLow = binary.BigEndian.Uint64(mac), binary.BigEndian.Uint64(mac[8:])
	return c, nil
}

func power(radix, exponent int) uint64 {
	n := uint64(1)
	for range exponent {
		n *= uint64(radix)
	}
	return n
}

// Split returns the halves of the string that spells n, which must be below radix^length.
func (c *Cipher) Split(n uint64) (left, right uint64) {
	return n / c.modulus[1], n % c.modulus[1]
}

// Join returns the number that two halves spell, or false if it is past 2^64-1.
func (c *Cipher) Join(left, right uint64) (n uint64, ok bool) {
	high, low := bits.Mul64(left, c.modulus[1])
	n, carry := bits.Add64(low, right, 0)
	return n, high|carry == 0
}

// Encrypt returns the halves of the encrypted string. It panics if a half has
// more digits than it should, since two inputs could then share an output.
func (c *Cipher) Encrypt(left, right uint64) (uint64, uint64) {
	c.check(left, right)
	block := blocks.Get().(*[aes.BlockSize]byte)
	for round := range rounds {
		modulus := c.modulus[round%2]
		sum := left + c.mask(block, round, right)
		if sum >= modulus {
			sum -= modulus
		}
		left, right = right, sum
	}
	blocks.Put(block)
	return left, right
}

// Decrypt undoes [Cipher.Encrypt], and panics as it does.
func (c *Cipher) Decrypt(left, right uint64) (uint64, uint64) {
	c.check(left, right)
	block := blocks.Get().(*[aes.BlockSize]byte)
	for round := rounds - 1; round >= 0; round-- {
		modulus := c.modulus[round%2]
		difference := right + modulus - c.mask(block, round, left)
		if difference >= modulus {
			difference -= modulus
		}
		left, right = difference, left
	}
	blocks.Put(block)
	return left, right
}

func (c *Cipher) check(left, right uint64) {
	if left >= c.modulus[0] || right >= c.modulus[1] {
		panic("ff1: a half is too large for the cipher's radix and length")
	}
}

// mask is the round function: what one half adds to the other.
func (c *Cipher) mask(block *[aes.BlockSize]byte, round int, half uint64) uint64 {
	high, low := c.prefixHigh, c.prefixLow^half
	if c.halfBytes == 8 {
		high ^= uint64(round)
	} else {
		low ^= uint64(round) << (8 * c.halfBytes)
	}
	binary.BigEndian.PutUint64(block[:], high)
	binary.BigEndian.PutUint64(block[8:], low)
	c.aes.Encrypt(block[:], block[:])

	// The standard keeps 8 bytes of the MAC for a short half and 12 for a long one.
	modulus := c.modulus[round%2]
	if c.halfBytes <= 4 {
		return binary.BigEndian.Uint64(block[:]) % modulus
	}
	return bits.Rem64(uint64(binary.BigEndian.Uint32(block[:])), binary.BigEndian.Uint64(block[4:]), modulus)
}
