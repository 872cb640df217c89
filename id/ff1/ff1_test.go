package ff1_test

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ticketd/ticketd/id/alphabet"
	"github.com/ticketd/ticketd/id/ff1"
)

// The AES-256 key of NIST's samples.
var key, _ = hex.DecodeString("2b7e151628aed2a6abf7158809cf4f3cef4359d8d580aa4f7f036d6f04fc6a94")

func Example() {
	c, err := ff1.New(key, nil, alphabet.Base62.Radix(), 11)
	if err != nil {
		panic(err)
	}
	left, right := c.Encrypt(c.Split(42))
	text := alphabet.Base62.Append(nil, left, 5)
	text = alphabet.Base62.Append(text, right, 6)
	fmt.Println(string(text))
	fmt.Println(c.Join(c.Decrypt(left, right)))
	// Output:
	// hB594XR5e4r
	// 42 true
}

func mustNew(t testing.TB, tweak []byte, radix, length int) *ff1.Cipher {
	t.Helper()
	c, err := ff1.New(key, tweak, radix, length)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestNISTSamples(t *testing.T) {
	for _, s := range []struct {
		alphabet             *alphabet.Alphabet
		tweak, plain, cipher string
	}{
		{alphabet.Digits, "", "0123456789", "6657667009"},
		{alphabet.Digits, "9876543210", "0123456789", "1001623463"},
		{alphabet.Base36, "7777pqrs777", "0123456789abcdefghi", "xs8a0azh2avyalyzuwd"},
	} {
		length, half := len(s.plain), len(s.plain)/2
		left, _ := s.alphabet.Decode(s.plain[:half])
		right, _ := s.alphabet.Decode(s.plain[half:])
		left, right = mustNew(t, []byte(s.tweak), s.alphabet.Radix(), length).Encrypt(left, right)
		if got := string(s.alphabet.Append(s.alphabet.Append(nil, left, half), right, length-half)); got != s.cipher {
			t.Errorf("%s encrypts to %s, want %s", s.plain, got, s.cipher)
		}
	}
}

func power(radix, exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(int64(radix)), big.NewInt(int64(exponent)), nil)
}

// plainEncrypt follows the standard step by step, under its names, with no shortcut.
func plainEncrypt(block cipher.Block, tweak []byte, radix, n int, left, right uint64) (uint64, uint64) {
	u, v, t := n/2, n-n/2, len(tweak)
	A, B := new(big.Int).SetUint64(left), new(big.Int).SetUint64(right)
	b := int(math.Ceil(math.Ceil(float64(v)*math.Log2(float64(radix))) / 8))
	d := 4*((b+3)/4) + 4
	P := []byte{1, 2, 1, 0, 0, byte(radix), 10, byte(u), 0, 0, 0, byte(n), 0, 0, 0, byte(t)}
	for i := range 10 {
		Q := slices.Concat(tweak, make([]byte, ((-t-b-1)%16+16)%16), []byte{byte(i)}, B.FillBytes(make([]byte, b)))
		chain := slices.Concat(P, Q)
		cipher.NewCBCEncrypter(block, make([]byte, 16)).CryptBlocks(chain, chain)
		y := new(big.Int).SetBytes(chain[len(chain)-16:][:d])
		m := []int{u, v}[i%2]
		A, B = B, y.Mod(y.Add(A, y), power(radix, m))
	}
	return A.Uint64(), B.Uint64()
}

func TestEveryRadixAndLengthAgreesWithThePlainVersion(t *testing.T) {
	block, _ := aes.NewCipher(key)
	random := rand.New(rand.NewPCG(1, 2))
	for radix := 2; radix <= 64; radix++ {
		for length := 1; length <= 20; length++ {
			if power(radix, length).Cmp(big.NewInt(ff1.MinDomain)) < 0 {
				if _, err := ff1.New(key, nil, radix, length); err == nil {
					t.Errorf("radix %d, length %d: too small a domain was accepted", radix, length)
				}
				continue
			}
			lefts, rights := power(radix, length/2).Uint64(), power(radix, length-length/2).Uint64()
			for _, tweak := range [][]byte{nil, key[:random.IntN(len(key))]} {
				c := mustNew(t, tweak, radix, length)
				for _, in := range [][2]uint64{{0, 0}, {lefts - 1, rights - 1}, {random.Uint64N(lefts), random.Uint64N(rights)}} {
					left, right := c.Encrypt(in[0], in[1])
					if l, r := plainEncrypt(block, tweak, radix, length, in[0], in[1]); l != left || r != right {
						t.Fatalf("radix %d, length %d: %d encrypts to %d %d, want %d %d", radix, length, in, left, right, l, r)
					}
					if l, r := c.Decrypt(left, right); [2]uint64{l, r} != in {
						t.Fatalf("radix %d, length %d: %d came back as %d %d", radix, length, in, l, r)
					}
				}
			}
		}
	}
}

func TestJoinReportsOverflow(t *testing.T) {
	c := mustNew(t, nil, 62, 11)
	left, right := c.Split(math.MaxUint64)
	if n, ok := c.Join(left, right); n != math.MaxUint64 || !ok {
		t.Errorf("Join = %d, %v", n, ok)
	}
	if _, ok := c.Join(left, right+1); ok {
		t.Error("2^64 fitted a uint64")
	}
}

func TestAnOversizedHalfPanics(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("no panic")
		}
	}()
	mustNew(t, nil, 10, 6).Encrypt(1000, 0)
}

func TestNoAllocation(t *testing.T) {
	c := mustNew(t, nil, 62, 11)
	if n := testing.AllocsPerRun(1000, func() { c.Encrypt(c.Split(42)) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkEncrypt(b *testing.B) {
	c := mustNew(b, nil, 62, 11)
	for n := uint64(0); b.Loop(); n++ {
		c.Encrypt(c.Split(n))
	}
}
