package pgfeed

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ticketd/ticketd/internal/testkit"
)

func TestTheManualHasEveryMetricAndTheAlertsNoOther(t *testing.T) {
	named := func(text string) []string {
		return slices.Compact(slices.Sorted(slices.Values(regexp.MustCompile(`ticketd_postgres_\w+`).FindAllString(text, -1))))
	}
	descs := make(chan *prometheus.Desc, 100)
	NewFeeder(nil, nil, DefaultReserve, nil).Describe(descs)
	close(descs)
	var described string
	for desc := range descs {
		described += desc.String()
	}
	manual := string(testkit.Must(os.ReadFile("../../docs/postgres.md"))(t))
	alerts := string(testkit.Must(os.ReadFile("../../packaging/feeder_alerts.yml"))(t))
	if want := named(described); !slices.Equal(named(manual), want) || !slices.Equal(named(manual+alerts), want) {
		t.Errorf("the feeder has %v, the manual %v and the alerts %v", want, named(manual), named(alerts))
	}
}

func TestTheAlertRules(t *testing.T) {
	promtool := exec.CommandContext(t.Context(), testkit.Tool(t, "promtool"), "test", "rules", "../../packaging/feeder_alerts_test.yml")
	if out, err := promtool.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
