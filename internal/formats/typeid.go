package formats

import (
	"fmt"
	"strings"

	"github.com/google/uuid"
	"go.jetify.com/typeid"
)

// typeIDName is the one format that takes a prefix.
const typeIDName = "typeid"

// typeIDs wraps the UUIDs that uuid7 makes. The TypeID library's own can fall within a millisecond.
func typeIDs(prefix string) Maker {
	return func() (string, error) {
		id, err := uuid.NewV7()
		if err != nil {
			return "", err
		}
		typed, err := typeid.FromUUIDBytesWithPrefix(prefix, id[:])
		return typed.String(), err
	}
}

// WithPrefix is Lookup for a format whose IDs start with a prefix, which must be a TypeID.
func WithPrefix(format, prefix string) (Maker, error) {
	if !strings.EqualFold(format, typeIDName) {
		return nil, fmt.Errorf("only a %s takes a prefix", typeIDName)
	}
	if _, err := typeid.WithPrefix(prefix); err != nil {
		return nil, fmt.Errorf("the prefix %.70q must be up to 63 letters from a to z, with underscores only between them", prefix)
	}
	return typeIDs(prefix), nil
}

func decodeTypeID(value string) (Decoded, error) {
	id, err := typeid.FromString(strings.ToLower(value))
	if err != nil {
		return Decoded{}, fmt.Errorf("%.100q is not a TypeID, which is a prefix of letters, an underscore, and 26 digits and letters other than i, l, o and u, the first from 0 to 7", value)
	}
	d := decodeUUID(uuid.UUID(id.UUIDBytes()))
	d.ID, d.Format, d.Prefix, d.UUID = id.String(), typeIDName, id.Prefix(), d.ID
	return d, nil
}
