package objectstore_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/ticketd/ticketd/internal/objectstore"
	"github.com/ticketd/ticketd/internal/objectstore/objectstoretest"
)

// A fakeS3 is just enough of S3 for Check, with the flaws that its fields turn on.
type fakeS3 struct {
	ignoresCondition, overwritesAndRefuses, listsNothing, findsNothing bool

	objects sync.Map
}

func (f *fakeS3) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	key := strings.TrimPrefix(r.URL.Path, "/bucket/")
	content, exists := f.objects.Load(key)
	switch {
	case r.Method == http.MethodPut:
		refuse := exists && r.Header.Get("If-None-Match") == "*" && !f.ignoresCondition
		if body, _ := io.ReadAll(r.Body); !refuse || f.overwritesAndRefuses {
			f.objects.Store(key, body)
		}
		if refuse {
			s3Error(w, http.StatusPreconditionFailed, "PreconditionFailed")
		}
	case r.Method == http.MethodDelete:
		f.objects.Delete(key)
		w.WriteHeader(http.StatusNoContent)
	case key == "":
		fmt.Fprint(w, "<ListBucketResult>")
		for key := range f.objects.Range {
			if !f.listsNothing {
				fmt.Fprintf(w, "<Contents><Key>%s</Key></Contents>", key)
			}
		}
		fmt.Fprint(w, "</ListBucketResult>")
	case !exists || f.findsNothing:
		s3Error(w, http.StatusNotFound, "NoSuchKey")
	default:
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		fmt.Fprintf(w, "%s", content)
	}
}

func s3Error(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%[1]s</Message></Error>", code)
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// openFake returns a store whose requests go to handler.
func openFake(t *testing.T, handler http.HandlerFunc) objectstore.Store {
	for _, pair := range objectstoretest.Env {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	return open(t, "s3://bucket/prefix?endpoint="+serve(t, handler))
}

// hang answers only when the client has left.
func hang(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

func soon(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func TestCheckCallsAFlawedServerUnfit(t *testing.T) {
	wantError(t, objectstore.Check(t.Context(), openFake(t, new(fakeS3).ServeHTTP)), nil)
	for want, fake := range map[string]*fakeS3{
		"created twice": {ignoresCondition: true},
		"does not hold": {overwritesAndRefuses: true},
		"does not list": {listsNothing: true},
		"does not find": {findsNothing: true},
	} {
		err := objectstore.Check(t.Context(), openFake(t, fake.ServeHTTP))
		wantError(t, err, objectstore.ErrUnfit)
		wantText(t, err, want)
		for key := range fake.objects.Range {
			t.Errorf("%s was left behind", key)
		}
	}
	s := openFake(t, func(w http.ResponseWriter, _ *http.Request) { s3Error(w, http.StatusNotImplemented, "NotImplemented") })
	wantError(t, objectstore.Check(t.Context(), s), objectstore.ErrUnfit)
}

// wantNoVerdict checks that every call fails with text, and claims nothing about the store or an object.
func wantNoVerdict(t *testing.T, s objectstore.Store, text string) {
	t.Helper()
	_, listing := s.ListAfter(t.Context(), "")
	_, having := s.Has(t.Context(), "a")
	for _, err := range []error{
		listing, having, getError(t.Context(), s, "a"), create(t.Context(), s, "a", "x"),
		s.Delete(t.Context(), "a"), objectstore.Check(t.Context(), s),
	} {
		wantText(t, err, text)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) || errors.Is(err, objectstore.ErrUnfit) {
			t.Errorf("%v is taken for an answer", err)
		}
	}
}

func TestAMissingBucketIsNotAnEmptyOne(t *testing.T) {
	wantNoVerdict(t, open(t, strings.Replace(objectstoretest.S3(t), "s3://", "s3://no-", 1)), "bucket does not exist")
}

func TestARefusalIsNotAnAnswer(t *testing.T) {
	wantNoVerdict(t, openFake(t, func(w http.ResponseWriter, _ *http.Request) { s3Error(w, http.StatusForbidden, "AccessDenied") }), "AccessDenied")
}

func TestAProxysNotFoundIsNotAMissingObject(t *testing.T) {
	s := openFake(t, http.NotFound)
	wantText(t, getError(t.Context(), s, "a"), "not as S3 does")
	wantText(t, s.Delete(t.Context(), "a"), "not as S3 does")
}

func TestCallsToASilentServerEndWithTheirContexts(t *testing.T) {
	wantEachCallToTimeOut(t, openFake(t, hang))
}

func wantEachCallToTimeOut(t *testing.T, s objectstore.Store) {
	t.Helper()
	_, listing := s.ListAfter(soon(t), "")
	for _, err := range []error{listing, getError(soon(t), s, "a"), create(soon(t), s, "a", "x"), s.Delete(soon(t), "a")} {
		wantError(t, err, context.DeadlineExceeded)
	}
}

func TestAConflictIsTriedAgainAndIsNotATakenName(t *testing.T) {
	var conflicts atomic.Int64
	fake := new(fakeS3)
	s := openFake(t, func(w http.ResponseWriter, r *http.Request) {
		if conflicts.Add(-1) >= 0 {
			s3Error(w, http.StatusConflict, "ConditionalRequestConflict")
		} else {
			fake.ServeHTTP(w, r)
		}
	})
	conflicts.Store(1)
	wantError(t, create(t.Context(), s, "a", "x"), nil)
	wantContent(t, s, "a", "x")
	conflicts.Store(100)
	wantText(t, create(t.Context(), s, "b", "x"), "ConditionalRequestConflict")
}

func TestAfterALostAnswerTheNameIsTakenByOurOwnObject(t *testing.T) {
	var lose atomic.Bool
	fake := new(fakeS3)
	s := openFake(t, func(w http.ResponseWriter, r *http.Request) {
		fake.ServeHTTP(w, r)
		if lose.Swap(false) {
			panic(http.ErrAbortHandler)
		}
	})
	lose.Store(true)
	wantError(t, create(t.Context(), s, "a", "ours"), fs.ErrExist)
	wantContent(t, s, "a", "ours")
	lose.Store(true)
	wantError(t, objectstore.Check(t.Context(), s), nil)
}

// endsUnnoticed is a context that ends when told to, but aborts no request in progress.
type endsUnnoticed struct {
	context.Context
	ended atomic.Bool
}

func (c *endsUnnoticed) Done() <-chan struct{} {
	if !c.ended.Load() {
		return nil
	}
	return c.Context.Done()
}

func (c *endsUnnoticed) Err() error {
	if !c.ended.Load() {
		return nil
	}
	return c.Context.Err()
}

func TestAListOfSeveralPagesIsWholeOrAnError(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	ctx := &endsUnnoticed{Context: ended}
	s := openFake(t, func(w http.ResponseWriter, r *http.Request) {
		ctx.ended.Store(true)
		page := "<Contents><Key>prefix/a</Key></Contents>"
		if r.FormValue("continuation-token") == "" {
			page = "<Contents><Key>prefix/b</Key></Contents><IsTruncated>true</IsTruncated><NextContinuationToken>2</NextContinuationToken>"
		}
		fmt.Fprint(w, "<ListBucketResult>"+page+"</ListBucketResult>")
	})
	_, err := s.ListAfter(ctx, "")
	wantError(t, err, context.Canceled)
	wantNames(t, s, "a", "b")
}

func TestAFailedUploadFreesItsParts(t *testing.T) {
	var aborted atomic.Bool
	s := openFake(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch r.Method {
		case http.MethodPost:
			fmt.Fprint(w, "<InitiateMultipartUploadResult><UploadId>7</UploadId></InitiateMultipartUploadResult>")
		case http.MethodDelete:
			aborted.Store(r.FormValue("uploadId") == "7")
			w.WriteHeader(http.StatusNoContent)
		}
	})
	wantError(t, s.Create(t.Context(), "a", io.MultiReader(noise(large), iotest.ErrReader(io.ErrClosedPipe)), -1), io.ErrClosedPipe)
	if !aborted.Load() {
		t.Error("the upload was not aborted")
	}
}

func TestADeniedQuestionForTheLocationIsAskedAgain(t *testing.T) {
	var denied atomic.Bool
	fake := new(fakeS3)
	endpoint := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch asksLocation := r.URL.Query().Has("location"); {
		case asksLocation && !denied.Swap(true):
			s3Error(w, http.StatusForbidden, "AccessDenied")
		case asksLocation:
			fmt.Fprint(w, "<LocationConstraint>basement</LocationConstraint>")
		case !strings.Contains(r.Header.Get("Authorization"), "/basement/"):
			s3Error(w, http.StatusBadRequest, "AuthorizationHeaderMalformed")
		default:
			fake.ServeHTTP(w, r)
		}
	})
	for name, value := range map[string]string{"ACCESS_KEY_ID": "a", "SECRET_ACCESS_KEY": "s", "REGION": "", "DEFAULT_REGION": ""} {
		t.Setenv("AWS_"+name, value)
	}
	s := open(t, "s3://bucket?endpoint="+endpoint)
	wantText(t, create(t.Context(), s, "a", "x"), "AuthorizationHeaderMalformed")
	wantError(t, create(t.Context(), s, "a", "x"), nil)
}
