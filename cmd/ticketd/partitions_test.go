package main

import (
	"net/http"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/servertest"
)

func TestPartitionsThatAreNotUTF8AreNeverTakenForEachOther(t *testing.T) {
	cluster := servertest.Start(t, 1)
	url := cluster.URLs()[0]
	testkit.Must(cluster.Client().CreateSequence(t.Context(), "s", client.SequenceConfig{Partitioned: true}))(t)
	for body, want := range map[string]int{
		"partition=m%FCller":                  http.StatusOK,
		"partition=m%F6ller":                  http.StatusOK,
		`{"partition": "\ud83d\ude00"}`:       http.StatusOK,
		`{"partition": "\\ud83d"}`:            http.StatusOK,
		`{"partition": "m\udcfcller"}`:        http.StatusBadRequest, // as Python reads the first of these
		`{"partition": "\uD83D"}`:             http.StatusBadRequest, // half an emoji
		`{"partition": "\ud83d\ud83d\ude00"}`: http.StatusBadRequest,
	} {
		reply, err := http.Post(url+"/v1/sequences/s/blocks", "text/plain", strings.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		reply.Body.Close()
		if reply.StatusCode != want {
			t.Errorf("%s gets %d, want %d", body, reply.StatusCode, want)
		}
	}

	for command, wanted := range map[string][]string{
		"partitions s":                             {`m\xf6ller`, `m\xfcller`},
		"partitions s --json":                      {`"escaped":"m%F6ller"`, `"escaped":"m%FCller"`},
		"block s --partition m\xfcller":            {"is not UTF-8"},
		"advance s --partition m\xfcller --past 9": {"is not UTF-8"},
	} {
		var output strings.Builder
		run(t.Context(), strings.Split("sequence "+command+" --addr "+url, " "), nil, &output, &output)
		for _, want := range wanted {
			if !strings.Contains(output.String(), want) {
				t.Errorf("%q prints %q, which lacks %s", command, &output, want)
			}
		}
	}
}
