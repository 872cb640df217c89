package codeformat

import (
	"math/bits"
	"sync"
)

const maxRadix = 64

// A checkScheme computes check characters in the way of Verhoeff and Gumm. The
// digits are read as the elements of a group. The one at place i is put through
// a permutation p, i times over, and the product of them all, the check digit
// included, must be the group's identity, 0.
//
// One wrong digit changes one factor, and so the product. A swap of neighbours
// changes it too, because p is chosen so that x·p(y) differs from y·p(x) whenever
// x differs from y. Only with two digits is there no such p.
//
// Issued codes depend on every result here: none may ever change.
type checkScheme struct {
	product [maxRadix][maxRadix]byte
	atPlace [maxLength + 1][maxRadix]byte // p, applied as often as the place says
	closing [maxLength + 1][maxRadix]byte // the digit that, at a place, brings a product to 0
}

// checkSchemes makes the scheme of each radix when it is first needed.
var checkSchemes = func() (schemes [maxRadix + 1]func() *checkScheme) {
	for radix := range schemes {
		schemes[radix] = sync.OnceValue(func() *checkScheme { return newCheckScheme(radix) })
	}
	return schemes
}()

func newCheckScheme(radix int) *checkScheme {
	multiply, permute := commutativeGroup(radix)
	if radix%4 == 2 { // no commutative group of such a size has a fitting p
		multiply, permute = dihedralGroup(radix / 2)
	}
	s := new(checkScheme)
	for x := range radix {
		for y := range radix {
			s.product[x][y] = byte(multiply(x, y))
		}
	}
	for digit := range radix {
		for place, factor := 0, digit; place <= maxLength; place, factor = place+1, permute(factor) {
			s.atPlace[place][digit] = byte(factor)
			for before := range radix {
				if s.product[before][factor] == 0 {
					s.closing[place][before] = byte(digit)
				}
			}
		}
	}
	return s
}

// commutativeGroup is for a size of 2^k times an odd number, where k is not 1. An
// element is k bits, which add without carry, and a remainder of the odd number.
// p doubles both: the bits as a polynomial, modulo t^k + t + 1.
func commutativeGroup(size int) (multiply func(x, y int) int, permute func(x int) int) {
	k := bits.TrailingZeros(uint(size))
	odd, low := size>>k, 1<<k-1
	multiply = func(x, y int) int { return (x>>k+y>>k)%odd<<k | (x^y)&low }
	permute = func(x int) int {
		doubled := (x & low) << 1
		if doubled > low {
			doubled ^= 1<<k | 0b11
		}
		return 2*(x>>k)%odd<<k | doubled
	}
	return multiply, permute
}

// dihedralGroup is the symmetries of a polygon with an odd number of corners.
// Elements below that number are rotations, and the others are reflections.
func dihedralGroup(corners int) (multiply func(x, y int) int, permute func(x int) int) {
	multiply = func(x, y int) int {
		turn := y % corners
		if x >= corners {
			turn = corners - turn
		}
		return (x/corners^y/corners)*corners + (x+turn)%corners
	}
	permute = func(x int) int {
		if x >= corners {
			return corners + (x+1)%corners
		}
		return (corners + 1 - x) % corners
	}
	return multiply, permute
}
