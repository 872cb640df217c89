package archive

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// A Generation is one cluster's time as the owner of an archive. The first cluster
// opens the first, and each restore the next. None is ever pruned.
type Generation struct {
	Number   uint64   `json:"number"`
	Cluster  string   `json:"cluster"`
	Replaces []string `json:"replaces,omitempty"` // the clusters of all earlier ones
	// Unbounded means that the cluster has no horizons until its first record.
	Unbounded bool `json:"unbounded,omitempty"`
}

// ErrTaken means that another cluster has opened a generation first.
var ErrTaken = errors.New("another cluster has just taken the archive")

// Open stores a generation, unless another cluster has one of that number.
func (a Archive) Open(ctx context.Context, g Generation) error {
	payload, err := json.Marshal(g)
	if err != nil {
		return err
	}
	// The first copy decides, so the second is written only by its winner.
	for _, suffix := range copies {
		name := generationName(g.Number) + suffix
		err = a.put(ctx, name, payload)
		if errors.Is(err, fs.ErrExist) {
			var stored []byte // may be this very one, whose request was sent twice
			stored, err = a.get(ctx, name)
			if err == nil && string(stored) != string(payload) {
				err = ErrTaken
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Generation reads one. faults are about its copies, and with no whole copy it fails.
func (a Archive) Generation(ctx context.Context, number uint64) (g Generation, faults []string, err error) {
	payload, faults, err := a.getEither(ctx, generationName(number))
	if err == nil && payload == nil {
		err = fmt.Errorf("%w: %s", ErrNoOwner, strings.Join(faults, ", and "))
	}
	if err == nil {
		err = json.Unmarshal(payload, &g)
	}
	return g, faults, err
}

// ErrNoOwner means that no copy of a generation is whole.
var ErrNoOwner = errors.New("it does not say whose it is")

// HasSuccessor reports whether a restore has opened the generation after the given one.
func (a Archive) HasSuccessor(ctx context.Context, generation uint64) (bool, error) {
	found, err := a.Has(ctx, bothCopies(generationName(generation+1))...)
	return slices.Contains(found, true), err
}

// MendGeneration writes a generation's copies again if one is missing beside its last record.
// They are the archive's oldest files, so whatever clears out old files takes them first.
func (a Archive) MendGeneration(ctx context.Context, g Generation, last Link) error {
	found, err := a.Has(ctx, append(bothCopies(generationName(g.Number)), last.object)...)
	if err != nil || found[0] && found[1] || !found[2] {
		return err
	}
	return a.Open(ctx, g)
}

// Used reports whether a cluster has ever used the archive.
func (a Archive) Used(ctx context.Context) (bool, error) {
	// This finds a used archive without the slow listing of one that has been pruned for long.
	used, err := a.HasSuccessor(ctx, 0)
	if err != nil || used {
		return used, err
	}
	listing, err := a.Survey(ctx)
	return listing.Generation > 0, err
}
