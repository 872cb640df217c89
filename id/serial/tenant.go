package serial

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// partSeparator stands between the parts of a partition, as in "acme:2026".
const partSeparator = ":"

// Hide returns a copy of the format that leaves out so many leading parts of each partition.
// With 1, the partition "acme:2026" is written as "2026". What is left out is the tenant,
// and a text is then unique only within its tenant. If the format has no {partition},
// each partition is a tenant and nothing more.
func (f *Format) Hide(parts int) *Format {
	hiding := *f
	hiding.hidden = max(parts, 0)
	return &hiding
}

// Shown returns what the format writes of a partition, or why it can write no number of that partition.
func (f *Format) Shown(partition string) (string, error) {
	if f.hidden == 0 {
		switch {
		case f.partitioned && partition == "":
			return "", fmt.Errorf("the format %q needs a partition", f.pattern)
		case !f.partitioned && partition != "":
			return "", fmt.Errorf("the format %q has no place for a partition", f.pattern)
		}
		return partition, nil
	}
	parts := strings.Split(partition, partSeparator)
	switch {
	case slices.Contains(parts, ""):
		return "", fmt.Errorf("the partition %.80q has an empty part; each part between colons must have a character", partition)
	case f.partitioned && len(parts) <= f.hidden:
		return "", fmt.Errorf("the partition %.80q lacks a part: the first %d are hidden, and the format %q prints what follows the next colon",
			partition, f.hidden, f.pattern)
	case !f.partitioned && len(parts) != f.hidden:
		return "", fmt.Errorf("the partition %.80q must have exactly %d parts between colons, since the format %q prints none of them",
			partition, f.hidden, f.pattern)
	}
	return strings.Join(parts[f.hidden:], partSeparator), nil
}

// whole is the reverse of Shown.
func (f *Format) whole(tenant, shown string) (string, error) {
	switch {
	case f.hidden == 0 && tenant != "":
		return "", fmt.Errorf("the format %q hides no tenant, so leave the tenant out", f.pattern)
	case f.hidden == 0:
		return shown, nil
	case tenant == "":
		return "", ErrNoTenant
	case strings.Count(tenant, partSeparator)+1 != f.hidden:
		return "", fmt.Errorf("the tenant %.80q must have %d parts between colons", tenant, f.hidden)
	}
	partition := tenant
	if f.partitioned {
		partition += partSeparator + shown
	}
	_, err := f.Shown(partition)
	return partition, err
}

// ErrNoTenant means that a text is sound, but its format hides the tenant and none was given.
var ErrNoTenant = errors.New("the text is well formed, but every tenant has a number like it; give the tenant")
