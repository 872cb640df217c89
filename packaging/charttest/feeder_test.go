package charttest

import (
	"bytes"
	"slices"
	"testing"
)

func TestTheFeederIsNoNodeAndHasNoneOfTheirSecrets(t *testing.T) {
	needHelm(t)
	if render(t, "")["Deployment/ticketd-feeder"] != nil {
		t.Error("a feeder was not asked for")
	}
	objects := render(t, `
feeder: {shards: ["postgres://app@db1/shop", "host=db2 dbname='a: $(B) #c'"], secret: feeder}
archive: {url: "s3://ids/a", credentialsSecret: bucket-keys}
monitoring: {serviceMonitor: true, rules: true, tokenSecret: monitor}`)
	feeder := objects["Deployment/ticketd-feeder"]
	args := decode[struct{ Spec struct{ Template pod } }](t, feeder).Spec.Template.Spec.Containers[0].Args
	want := []string{
		"postgres", "feed", "--metrics-addr=:7404", "--reserve=24h", "--", "postgres://app@db1/shop", "host=db2 dbname='a: $$(B) #c'",
	}
	if !slices.Equal(args, want) {
		t.Errorf("the arguments are %q", args)
	}
	for text, wanted := range map[string]bool{
		`"runAsNonRoot":true`: true, `"readOnlyRootFilesystem":true`: true, `"items":[{"key":"ca.crt","path":"ca.crt"}]`: true,
		`"app.kubernetes.io/name":"ticketd"`: false, `"serviceAccountName":"ticketd"`: false, `"keys"`: false, "bucket-keys": false,
	} {
		if bytes.Contains(feeder, []byte(text)) != wanted {
			t.Errorf("has %s: want %t in %s", text, wanted, feeder)
		}
	}
	rules := objects["PrometheusRule/ticketd-feeder"]
	if objects["PodMonitor/ticketd-feeder"] == nil || !bytes.Contains(rules, []byte("TicketdBlockRunningOut")) {
		t.Error("the feeder is not monitored")
	}
}
