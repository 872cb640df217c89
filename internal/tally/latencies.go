package tally

import (
	"math"
	"time"
)

const (
	bucketRatio = 1.01
	buckets     = 3000 // the last starts at over two hours
)

// Latencies is a histogram whose buckets are 1% wide.
type Latencies struct {
	counts  [buckets]int64
	total   int64
	longest time.Duration
}

// Add records one latency.
func (l *Latencies) Add(d time.Duration) {
	bucket := int(math.Log(float64(max(d, 1))) / math.Log(bucketRatio))
	l.counts[min(bucket, buckets-1)]++
	l.total++
	l.longest = max(l.longest, d)
}

// Count returns how many were recorded.
func (l *Latencies) Count() int64 { return l.total }

// Quantile returns the latency that a share q of all did not pass, up to 1% too
// high. Quantile(1) is exact.
func (l *Latencies) Quantile(q float64) time.Duration {
	rank := int64(math.Ceil(q * float64(l.total)))
	for bucket, count := range l.counts[:buckets-1] {
		rank -= count
		if rank <= 0 {
			return min(l.longest, time.Duration(math.Pow(bucketRatio, float64(bucket+1))))
		}
	}
	return l.longest
}
