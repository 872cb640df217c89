package stock

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

// log is a cluster with no network: one state, and one entry for each command.
type log struct {
	mu     sync.Mutex
	state  *fsm.State
	leader *fsm.Leader
	// around, if set, runs in place of each command that a stock sends.
	around func(cmd fsm.Command, apply func() error) error
}

func newLog(t testing.TB, format fsm.CodeFormat) *log {
	l := &log{state: fsm.New()}
	l.state.Upgrade()
	l.leader = l.state.Lead(fsm.Holder{Term: 1})
	l.must(t, &fsm.PutCodeSpace{Name: "s", Format: format})
	return l
}

// A space is one node's stock of the code space "s".
type space struct{ *Stock[string] }

func (l *log) stock(node string) space { return space{NewCodes(l, node, new(Flow))} }

func (s space) Take(ctx context.Context, count int) ([]string, error) {
	return s.Stock.Take(ctx, "s", count, nil)
}

func (s space) shelf() *codeShelf {
	b := s.lockBuffer("s")
	defer b.mu.Unlock()
	return b.shelf.(*codeShelf)
}

func (s space) Held() int { return held(s.Stock) }

// held returns how many values of the generator "s" a crash would burn.
func held[T int64 | string](s *Stock[T]) int {
	b := s.lockBuffer("s")
	defer b.mu.Unlock()
	return b.shelf.count()
}

func (l *log) CatchUp(context.Context) error { return nil }

func (l *log) State() *fsm.State { return l.state }

func (l *log) Do(_ context.Context, cmd fsm.Command) error {
	if l.around != nil {
		return l.around(cmd, func() error { return l.apply(cmd) })
	}
	return l.apply(cmd)
}

func (l *log) apply(cmd fsm.Command) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	request, err := l.state.Format().Encode(cmd)
	if err != nil {
		return err
	}
	data, applied := l.leader.Propose(fsm.Header{Limits: fsm.DefaultLimits()}, fsm.ParseAll(request))
	results, err := l.state.Apply(l.state.Index()+1, data)
	if err != nil {
		return err
	}
	return fsm.ReadResult(cmd, applied(results)[0])
}

func (l *log) must(t testing.TB, cmd fsm.Command) {
	t.Helper()
	if err := l.apply(cmd); err != nil {
		t.Fatal(err)
	}
}

func (l *log) used(t testing.TB) int {
	cmd := &fsm.GetCodeSpace{Name: "s"}
	l.must(t, cmd)
	return int(cmd.Info.Used)
}

func take(t testing.TB, s space, count int) []string {
	t.Helper()
	codes, err := s.Take(t.Context(), count)
	if err != nil || len(codes) != count {
		t.Fatalf("asked for %d codes, got %d and %v", count, len(codes), err)
	}
	return codes
}

var links = fsm.CodeFormat{Alphabet: "base58", Length: 7, Scramble: true, FilterWords: true}

func TestRivalNodesIssueEveryCodeOnce(t *testing.T) {
	l := newLog(t, fsm.CodeFormat{Alphabet: "base36", Length: 2})
	var mu sync.Mutex
	var all []string
	var clients sync.WaitGroup
	for _, node := range []string{"a", "b", "c"} {
		stock := l.stock(node)
		for _, count := range []int{1, 1, 7, 100} {
			clients.Go(func() {
				for {
					codes, err := stock.Take(t.Context(), count)
					if problem.Is(err, problem.Exhausted) && count > 1 {
						count = 1
						continue
					}
					if err != nil {
						if !problem.Is(err, problem.Exhausted) {
							t.Error(err)
						}
						return
					}
					mu.Lock()
					all = append(all, codes...)
					mu.Unlock()
				}
			})
		}
	}
	clients.Wait()
	slices.Sort(all)
	if issued := len(all); issued != 36*36 || len(slices.Compact(all)) != issued {
		t.Errorf("%d codes were issued, of %d", issued, 36*36)
	}
}

func TestNodesThatShareARangeStillNeedOneEntryARequest(t *testing.T) {
	l := newLog(t, fsm.CodeFormat{Alphabet: "digits", Length: 3})
	entries := 0
	l.around = func(cmd fsm.Command, apply func() error) error {
		if !fsm.ReadOnly(cmd) {
			entries++
		}
		return apply()
	}
	stocks := []space{l.stock("a"), l.stock("b")}
	for i := range 50 {
		take(t, stocks[i%2], 20)
	}
	// Each node also needs two grants, and loses picks once before it knows of the other.
	if entries > 50+2*3 {
		t.Errorf("50 requests took %d entries", entries)
	}
}

func TestARequestForTooManyTakesNothing(t *testing.T) {
	l := newLog(t, fsm.CodeFormat{Alphabet: "digits", Length: 2})
	stock := l.stock("a")
	take(t, stock, 90)
	if _, err := stock.Take(t.Context(), 11); !problem.Is(err, problem.Exhausted) || l.used(t) != 90 {
		t.Fatalf("got %v, with %d used", err, l.used(t))
	}
	take(t, l.stock("b"), 10)
}

func TestNothingIsServedBeforeItIsCommitted(t *testing.T) {
	for name, around := range map[string]func(apply func() error) error{
		"refused":       func(func() error) error { return problem.New(problem.NoQuorum, "no quorum") },
		"reply lost":    func(apply func() error) error { _ = apply(); return problem.New(problem.OutcomeUnknown, "lost") },
		"applied twice": func(apply func() error) error { _ = apply(); return apply() },
	} {
		l := newLog(t, fsm.CodeFormat{Alphabet: "digits", Length: 1})
		l.around = func(cmd fsm.Command, apply func() error) error {
			if _, ok := cmd.(*fsm.TakeCodes); ok {
				return around(apply)
			}
			return apply()
		}
		if codes, err := l.stock("a").Take(t.Context(), 1); err == nil {
			t.Errorf("%s: served %q", name, codes)
		}
	}
}

func TestMemoryGrowsWithDemandUpToAThousandth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLog(t, fsm.CodeFormat{Alphabet: "digits", Length: 6, Scramble: true})
		stock := l.stock("a")
		if take(t, stock, 1); stock.Held() != codePace.minSpare {
			t.Errorf("it starts with %d codes", stock.Held())
		}
		most := 0
		for range 500 {
			take(t, stock, 10)
			synctest.Wait()
			most = max(most, stock.Held())
		}
		if most < 900 || most > 1000 || l.used(t) != 5001+stock.Held() {
			t.Errorf("it held up to %d codes and now %d, with %d used", most, stock.Held(), l.used(t))
		}
	})
}

func TestAnImportTakesACodeBackFromMemory(t *testing.T) {
	l := newLog(t, links)
	stock := l.stock("a")
	take(t, stock, 1)
	next := stock.shelf().held.text[1:8]
	l.must(t, &fsm.ImportCodes{Name: "s", Codes: []string{next}})
	if slices.Contains(take(t, stock, 100), next) {
		t.Errorf("%s was issued after its import", next)
	}
}

// A draw is committed, then the space freezes, then a request arrives, and only then the draw's reply.
func TestALateReplyServesNobodyWhoCameAfterAFreeze(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLog(t, links)
		release := make(chan struct{})
		l.around = func(cmd fsm.Command, apply func() error) error {
			err := apply()
			if _, ok := cmd.(*fsm.TakeCodes); ok {
				<-release
			}
			return err
		}
		stock := l.stock("a")
		var before, after error
		go func() { _, before = stock.Take(t.Context(), 1) }()
		synctest.Wait()
		l.must(t, &fsm.Freeze{Name: "s", Frozen: true})
		go func() { _, after = stock.Take(t.Context(), 1) }()
		synctest.Wait()
		close(release)
		synctest.Wait()
		if before != nil || !problem.Is(after, problem.Frozen) {
			t.Errorf("before the freeze: %v; after it: %v", before, after)
		}
	})
}

func TestNewBlockedWordsTakeHoldAtOnce(t *testing.T) {
	l := newLog(t, links)
	stock := l.stock("a")
	take(t, stock, 1)
	l.must(t, &fsm.PutCodeSpace{Name: "s", Format: links, BlockedWords: []string{"x", "y", "w"}, SetBlockedWords: true})
	if text := strings.Join(take(t, stock, 500), " "); strings.ContainsAny(text, "xXyYwW") {
		t.Errorf("got %s", text)
	}
}

// The words change after a node has its range, and before it commits its picks.
func TestNewBlockedWordsReachADrawUnderWay(t *testing.T) {
	l := newLog(t, links)
	l.around = func(cmd fsm.Command, apply func() error) error {
		if _, ok := cmd.(*fsm.TakeCodes); ok {
			l.must(t, &fsm.PutCodeSpace{Name: "s", Format: links, BlockedWords: strings.Split("abcdefgh", ""), SetBlockedWords: true})
		}
		return apply()
	}
	stock := l.stock("a")
	take(t, stock, 1)
	if text := strings.Join(take(t, stock, codePace.minSpare), " "); strings.ContainsAny(strings.ToLower(text), "abcdefgh") {
		t.Errorf("got %s", text)
	}
}

func TestAFilterThatBlocksEverythingIsAnErrorAndNoHang(t *testing.T) {
	format := fsm.CodeFormat{Characters: "abcdefgh", Length: 12}
	l := newLog(t, format)
	l.must(t, &fsm.PutCodeSpace{Name: "s", Format: format, BlockedWords: []string{"aaa"}, SetBlockedWords: true})
	if _, err := l.stock("a").Take(t.Context(), 1); !problem.Is(err, problem.Conflict) {
		t.Errorf("got %v", err)
	}
}

func TestPicksAreUniform(t *testing.T) {
	const size, tenths = 5000, 10
	for _, count := range []int{1, 100} { // by rank, and from a list
		var hits [tenths]int
		for range 2000 {
			free := roaring.New()
			free.AddRange(0, size)
			picks := pick(free, count)
			hits[picks[count-1]*tenths/size]++
			if free.GetCardinality() != uint64(size-count) || slices.ContainsFunc(picks, free.Contains) {
				t.Fatalf("picking %d left %d", count, free.GetCardinality())
			}
		}
		// 200 are expected in each, and these bounds lie seven deviations out.
		if slices.Min(hits[:]) < 105 || slices.Max(hits[:]) > 295 {
			t.Errorf("picking %d: the last fell in each tenth %v times", count, hits)
		}
	}
}

func BenchmarkTake(b *testing.B) {
	stock := newLog(b, links).stock("a")
	for b.Loop() {
		if _, err := stock.Take(b.Context(), 1); err != nil {
			b.Fatal(err)
		}
	}
}

func TestASpaceThatIsUsedOnceKeepsOnlyItsCodes(t *testing.T) {
	s := newLog(t, links).stock("a")
	take(t, s, 1)
	if shelf := s.shelf(); shelf.count() == 0 || shelf.picker.free != nil || shelf.picker.codec != nil || shelf.picker.screen != nil {
		t.Errorf("it keeps %+v", shelf)
	}
}

func TestAnIdleStockShrinks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, issued := newLog(t, fsm.CodeFormat{Alphabet: "digits", Length: 12, FilterWords: true}), 0
		s := l.stock("a")
		for ; s.Held() <= maxIdleCodes; synctest.Wait() {
			issued += len(take(t, s, 1000))
		}
		time.Sleep(2 * idleTime)
		burned := int(s.flow.Burned.Load())
		if held := s.Held(); held != maxIdleCodes || issued+held+burned != l.used(t) ||
			s.shelf().picker.free != nil || s.shelf().picker.screen != nil {
			t.Errorf("of %d codes, %d were issued, %d burned and %d are held; filters: %t",
				l.used(t), issued, burned, held, s.shelf().picker.screen != nil)
		}
		take(t, s, 2*maxIdleCodes)
	})
}

func TestRivalNodesGrowASpaceAndIssueNoAlias(t *testing.T) {
	format := fsm.CodeFormat{Alphabet: "digits", Length: 1}
	l := newLog(t, format)
	// All but the last tenth of one length is taken before the space has that length.
	var aliases []string
	for n := range 90_000 {
		aliases = append(aliases, fmt.Sprintf("%05d", n))
	}
	for batch := range slices.Chunk(aliases, fsm.MaxImportBatch) {
		l.must(t, &fsm.ImportCodes{Name: "s", Codes: batch})
	}
	l.must(t, &fsm.PutCodeSpace{Name: "s", Format: format, MaxLength: 6})
	l.must(t, &fsm.ImportCodes{Name: "s", Codes: []string{"42", "000007"}})

	var drawn [3][]string
	var nodes sync.WaitGroup
	for i, count := range []int{3, 700, 10_000} {
		stock := l.stock(fmt.Sprint(i))
		nodes.Go(func() {
			for len(drawn[i]) < 10_000 {
				codes, err := stock.Take(t.Context(), count)
				if err != nil {
					t.Error(err)
					return
				}
				drawn[i] = append(drawn[i], codes...)
			}
		})
	}
	nodes.Wait()
	all := slices.Concat(drawn[0], drawn[1], drawn[2])
	ofLength := map[int]int{}
	for _, code := range all {
		ofLength[len(code)]++
	}
	if ofLength[1] != 5 || ofLength[2] != 49 || ofLength[3] != 500 || ofLength[4] != 5000 || ofLength[5] == 0 || ofLength[6] == 0 {
		t.Errorf("codes by length: %v", ofLength)
	}
	all = slices.Concat(all, aliases, []string{"42", "000007"})
	if slices.Sort(all); len(all) != len(slices.Compact(all)) {
		t.Error("a code was issued twice, or is an alias")
	}
}

func TestALengthThatOldAliasesHaveFilledIsPassedInFewEntries(t *testing.T) {
	format := fsm.CodeFormat{Alphabet: "digits", Length: 3}
	l := newLog(t, format)
	take(t, l.stock("a"), 1000)
	for n := 0; n < 10_000; n += 1000 {
		batch := &fsm.ImportCodes{Name: "s"}
		for i := range 1000 {
			batch.Codes = append(batch.Codes, fmt.Sprintf("%04d", n+i))
		}
		l.must(t, batch)
	}
	l.must(t, &fsm.PutCodeSpace{Name: "s", Format: format, MaxLength: 5})
	before := l.state.Index()
	if code := take(t, l.stock("a"), 1)[0]; len(code) != 5 || l.state.Index()-before > 30 {
		t.Errorf("got %s after %d entries", code, l.state.Index()-before)
	}
}

func TestTheFilterSeesTheWholeCode(t *testing.T) {
	format := fsm.CodeFormat{Characters: "ABC", Length: 3, Check: true, Pattern: "GO-##-##"}
	l := newLog(t, format)
	l.must(t, &fsm.PutCodeSpace{Name: "s", Format: format, BlockedWords: []string{"go", "oa", "bc"}, SetBlockedWords: true})
	stock, issued := l.stock("a"), 0
	for codes, err := stock.Take(t.Context(), 1); err == nil; codes, err = stock.Take(t.Context(), 1) {
		code := codes[0]
		if issued++; !regexp.MustCompile(`^GO-[BC][ABC]-[ABC]{2}$`).MatchString(code) || strings.Contains(strings.ReplaceAll(code, "-", ""), "BC") {
			t.Errorf("%s was issued", code)
		}
	}
	if issued == 0 {
		t.Error("a word in the fixed characters has blocked every code")
	}
}

func BenchmarkTakeBatches(b *testing.B) {
	plain := fsm.CodeFormat{Characters: "ABCDEFGHJKMNPQRSTUVWXYZ", Length: 7, Scramble: true, FilterWords: true}
	formatted := plain
	formatted.Check, formatted.IgnoreCase, formatted.Pattern = true, true, "SAVE-####-####"
	for name, format := range map[string]fsm.CodeFormat{"plain": plain, "formatted": formatted} {
		b.Run(name, func(b *testing.B) {
			l := newLog(b, format)
			for stock := l.stock("a"); b.Loop(); {
				take(b, stock, 10_000)
			}
		})
	}
}

// An import of codes that are in use recalls the nodes' memories with each of its batches.
func TestAStreamOfRecallsBurnsFewCodes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const recalls = 200
		l := newLog(t, fsm.CodeFormat{Alphabet: "digits", Length: 6, Scramble: true})
		stock := l.stock("a")
		for range recalls {
			l.must(t, &fsm.ImportCodes{Name: "s", Codes: take(t, stock, 1)})
			synctest.Wait()
		}
		if used, most := l.used(t), recalls*(1+codePace.minSpare); used > most {
			t.Errorf("%d requests have used %d codes, where %d would do", recalls, used, most)
		}
	})
}
