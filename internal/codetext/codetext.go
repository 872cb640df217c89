// Package codetext converts between the indexes of a code space and the text
// that users see. It is the one place that decides whether a text is a code of
// the space, so a draw, a claim, an import and a lookup cannot disagree.
//
// The replicated state depends on every result here: none may ever change.
package codetext

import (
	"errors"
	"fmt"
	"math/big"
	"math/bits"
	"sync/atomic"

	"github.com/ticketd/ticketd/id/alphabet"
	"github.com/ticketd/ticketd/id/codeformat"
	"github.com/ticketd/ticketd/id/ff1"
)

const (
	// MaxLength is the longest code. Each half of one fits a uint64.
	MaxLength = 20
	// MaxAliasLength is the longest alias.
	MaxAliasLength = 64
	// MaxTypedLength bounds the bytes of a formatted code with the spaces that people add.
	MaxTypedLength = 2 * MaxAliasLength
	// A space with more codes than this uses only its first maxIndexes.
	maxIndexes = 1 << 63
)

// A Codec numbers the codes of one length of one space. Goroutines may share it.
type Codec struct {
	*spelling
	key string // empty if a code is its index
	// scrambler is built when it is first needed. Most spaces on a node never need theirs, and it is large.
	scrambler atomic.Pointer[ff1.Cipher]
}

// A spelling is what the codecs of one definition have in common, whatever their keys.
type spelling struct {
	format      *codeformat.Format
	pattern     string
	hasPattern  bool // of the user's choice
	alphabet    *alphabet.Alphabet
	length      int
	rightValues uint64 // how many values the right half of a code can take
	indexes     uint64
}

// New returns the codec for the longest codes of a definition. With a key they
// are scrambled, unless there are too few for FF1.
func New(config codeformat.Config, key []byte) (*Codec, error) {
	format, err := codeformat.New(config)
	if err != nil {
		return nil, err
	}
	a, length := config.Alphabet, max(config.Length, config.MaxLength)
	c := &Codec{spelling: &spelling{
		format: format, pattern: format.Pattern(length), hasPattern: config.Pattern != "",
		alphabet: a, length: length, rightValues: power(a, length-length/2).Uint64(), indexes: maxIndexes,
	}}
	if all := c.Texts(); all.IsUint64() {
		c.indexes = min(all.Uint64(), maxIndexes)
	}
	return c.WithKey(key)
}

// WithKey returns the codec that New gives for the same definition and another key. The two share most of their memory.
func (c *Codec) WithKey(key []byte) (*Codec, error) {
	keyed := &Codec{spelling: c.spelling}
	if len(key) == 0 || c.indexes < ff1.MinDomain {
		return keyed, nil
	}
	keyed.key = string(key)
	_, err := keyed.newCipher()
	return keyed, err
}

func (c *Codec) newCipher() (*ff1.Cipher, error) {
	return ff1.New([]byte(c.key), nil, c.alphabet.Radix(), c.length)
}

// cipher returns nil if a code is its index.
func (c *Codec) cipher() *ff1.Cipher {
	cipher := c.scrambler.Load()
	if cipher == nil && c.key != "" {
		cipher, _ = c.newCipher() // WithKey has tried it
		c.scrambler.Store(cipher)
	}
	return cipher
}

func power(a *alphabet.Alphabet, exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(int64(a.Radix())), big.NewInt(int64(exponent)), nil)
}

// Indexes returns how many codes the space can issue.
func (c *Codec) Indexes() uint64 { return c.indexes }

// Texts returns how many texts have the space's alphabet and length.
func (c *Codec) Texts() *big.Int { return power(c.alphabet, c.length) }

// Pattern returns a code with # in place of each character that is not fixed.
func (c *Codec) Pattern() string { return c.pattern }

// Width returns how many characters a code has in all.
func (c *Codec) Width() int { return len(c.pattern) }

// Append appends the code of an index, which must be below Indexes.
func (c *Codec) Append(dst []byte, index uint64) []byte {
	var buffer [MaxLength]byte
	body := buffer[:0]
	if cipher := c.cipher(); cipher == nil {
		body = c.alphabet.Append(body, index, c.length)
	} else {
		left, right := cipher.Encrypt(cipher.Split(index))
		body = c.alphabet.Append(c.alphabet.Append(body, left, c.length/2), right, c.length-c.length/2)
	}
	dst, _ = c.format.Append(dst, body) // it has the format's alphabet and length
	return dst
}

// Valid reports whether a text is a code of this length or an earlier one, with the right check character.
func (c *Codec) Valid(text string) bool {
	_, err := c.format.Parse(text)
	return err == nil
}

// Index returns the index whose code is the canonical text, or false if the
// space could never generate it at this length.
func (c *Codec) Index(canonical string) (index uint64, ok bool) {
	body, err := c.format.Parse(canonical)
	if err != nil || len(body) != c.length {
		return 0, false
	}
	// Neither can fail: the characters are the alphabet's, and ten of them fit.
	var left uint64
	if c.length > 1 {
		left, _ = c.alphabet.Decode(body[:c.length/2])
	}
	right, _ := c.alphabet.Decode(body[c.length/2:])
	if cipher := c.cipher(); cipher != nil {
		left, right = cipher.Decrypt(left, right)
	}
	high, low := bits.Mul64(left, c.rightValues)
	index, carry := bits.Add64(low, right, 0)
	return index, high|carry == 0 && index < c.indexes
}

// ErrAlias states the rule that a refused alias broke.
var ErrAlias = errors.New("an alias or a code is 1 to 64 characters out of A-Za-z0-9_-")

// Canonical returns the form in which an alias or a code is compared and stored.
// It is the same for every length of a space.
func (c *Codec) Canonical(text string) (string, error) {
	canonical := c.format.Canonical(text)
	// A formatted code may come with spaces, which its canonical form then lacks.
	if !WellFormed(text) && (!c.hasPattern || len(text) > MaxTypedLength || !WellFormed(canonical)) {
		return "", fmt.Errorf("%w, and %.80q is not", ErrAlias, text)
	}
	if canonical == "" {
		return "", fmt.Errorf("%w, and %s skips all of %q", ErrAlias, c.alphabet, text)
	}
	return canonical, nil
}

// WellFormed reports whether text follows the rule for an alias.
func WellFormed(text string) bool {
	for _, c := range []byte(text) {
		switch {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '_', c == '-':
		default:
			return false
		}
	}
	return text != "" && len(text) <= MaxAliasLength
}
