package resp

import (
	"strconv"
	"strings"

	"github.com/ticketd/ticketd/internal/problem"
)

// replies is what waits to be sent to a client.
type replies struct {
	data       []byte
	resp3      bool // version 3 of the protocol has its own null, map and push
	leaderless bool // one of them says that no leader answered
}

func (r *replies) status(text string)  { r.line("+", text) }
func (r *replies) failure(text string) { r.line("-", lineBreaks.Replace(text)) }
func (r *replies) integer(n int64)     { r.number(':', n) }
func (r *replies) array(length int)    { r.number('*', int64(length)) }

// lineBreaks keeps a client's text in an error from ending that reply and forging the next.
var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ")

func (r *replies) bulk(text string) {
	r.number('$', int64(len(text)))
	r.line("", text)
}

func (r *replies) line(marker, text string) {
	r.data = append(r.data, marker...)
	r.data = append(r.data, text...)
	r.data = append(r.data, "\r\n"...)
}

func (r *replies) number(marker byte, n int64) {
	r.data = strconv.AppendInt(append(r.data, marker), n, 10)
	r.data = append(r.data, "\r\n"...)
}

func (r *replies) protocol() int {
	if r.resp3 {
		return 3
	}
	return 2
}

func (r *replies) null() {
	if r.resp3 {
		r.line("_", "")
		return
	}
	r.number('$', -1)
}

// nullArray is the null that stands in place of a list.
func (r *replies) nullArray() {
	if r.resp3 {
		r.null()
		return
	}
	r.array(-1)
}

// texts is a list of strings.
func (r *replies) texts(texts ...string) {
	r.array(len(texts))
	for _, text := range texts {
		r.bulk(text)
	}
}

// push starts a list that is sent to a subscriber.
func (r *replies) push(length int) {
	if r.resp3 {
		r.number('>', int64(length))
		return
	}
	r.array(length)
}

// pairs starts a map. Its keys and values follow in turn.
func (r *replies) pairs(count int) {
	if r.resp3 {
		r.number('%', int64(count))
		return
	}
	r.array(2 * count)
}

// refusal gives the word that Redis clients act on, then the API's code and detail.
//
// That word is never ERR. For such an error phpredis throws nothing and returns false,
// which a program then prints as the number 0.
func (r *replies) refusal(err error) {
	refusal, word := problem.From(err), "FAILED"
	if refusal.Code == problem.NoQuorum || refusal.Code == problem.OutcomeUnknown {
		r.leaderless = true
	}
	switch refusal.Code {
	case problem.Unauthorized:
		word = "NOAUTH"
	case problem.Forbidden:
		word = "NOPERM"
	case problem.NoQuorum, problem.Overloaded, problem.ArchiveBehind:
		word = "TRYAGAIN"
	}
	r.failure(word + " " + string(refusal.Code) + ": " + refusal.Detail)
}
