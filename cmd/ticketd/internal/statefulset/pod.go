// Package statefulset does an operator's work for a node that runs as a pod of a
// Kubernetes StatefulSet. It founds the cluster, once only (founding.go), and keeps
// the members equal to the pods as the StatefulSet shrinks and grows (scaling.go).
package statefulset

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ticketd/ticketd/cluster"
)

// A Pod is one node's place in a StatefulSet.
type Pod struct {
	set     string
	ordinal int
	foundOn time.Time // zero for never
	anyDay  bool      // the archive takes the date's place
	config  cluster.Config
	api     *api
}

// Open returns the pod of the node that config describes. foundOn is a date, "never" or empty.
func Open(set, foundOn string, config cluster.Config) (*Pod, error) {
	p, err := newPod(set, foundOn, config)
	if err != nil {
		return nil, err
	}
	p.api, err = openAPI()
	return p, err
}

func newPod(set, foundOn string, config cluster.Config) (p *Pod, err error) {
	p = &Pod{set: set, config: config, anyDay: foundOn == "" && config.Archive.URL != ""}
	p.ordinal = p.ordinalOf(config.Name)
	if p.ordinal < 0 {
		return nil, fmt.Errorf("with --statefulset, --name must be the pod's, such as %s-0, and not %q", set, config.Name)
	}
	if config.BootstrapExpect != 0 {
		return nil, errors.New("with --statefulset, the first pod founds the cluster: " +
			"--bootstrap-expect would found a second cluster if every volume were lost")
	}
	if foundOn != "" && foundOn != "never" {
		p.foundOn, err = time.Parse(time.DateOnly, foundOn)
		if err != nil {
			return nil, fmt.Errorf("--found-on must be a date as YYYY-MM-DD, or never, and not %.40q", foundOn)
		}
	}
	return p, nil
}

// ordinalOf returns the number of the pod with a name, or -1 if no pod of this StatefulSet can have that name.
func (p *Pod) ordinalOf(name string) int {
	digits, ours := strings.CutPrefix(name, p.set+"-")
	if ordinal, _ := strconv.Atoi(digits); ours && ordinal >= 0 && strconv.Itoa(ordinal) == digits {
		return ordinal
	}
	return -1
}
