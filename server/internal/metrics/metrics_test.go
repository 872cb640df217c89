package metrics

import (
	"net/http"
	"testing"
	"time"
)

func TestMeasuringASuccessAllocatesNothing(t *testing.T) {
	meter := New().Meter("POST /")
	if n := testing.AllocsPerRun(100, func() { meter.Observe(http.StatusOK, time.Millisecond) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkMeasuringARequest(b *testing.B) {
	meter := New().Meter("POST /")
	for b.Loop() {
		meter.Observe(http.StatusOK, time.Since(time.Now()))
	}
}
