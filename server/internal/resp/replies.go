package resp

import (
	"strconv"

	"github.com/tidwall/redcon"

	"github.com/ticketd/ticketd/internal/problem"
)

// replies is what waits to be sent to a client.
type replies struct {
	data  []byte
	resp3 bool // version 3 of the protocol has its own null, map and push
}

func (r *replies) status(text string)  { r.data = redcon.AppendString(r.data, text) }
func (r *replies) bulk(text string)    { r.data = redcon.AppendBulkString(r.data, text) }
func (r *replies) integer(n int64)     { r.data = redcon.AppendInt(r.data, n) }
func (r *replies) array(length int)    { r.data = redcon.AppendArray(r.data, length) }
func (r *replies) failure(text string) { r.data = redcon.AppendError(r.data, text) }

func (r *replies) protocol() int {
	if r.resp3 {
		return 3
	}
	return 2
}

func (r *replies) null() {
	if r.resp3 {
		r.data = append(r.data, "_\r\n"...)
		return
	}
	r.data = redcon.AppendNull(r.data)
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
		r.data = append(r.data, ">"+strconv.Itoa(length)+"\r\n"...)
		return
	}
	r.array(length)
}

// pairs starts a map. Its keys and values follow in turn.
func (r *replies) pairs(count int) {
	if r.resp3 {
		r.data = append(r.data, "%"+strconv.Itoa(count)+"\r\n"...)
		return
	}
	r.array(2 * count)
}

// refusal gives the word that Redis clients act on, then the API's code and detail.
func (r *replies) refusal(err error) {
	refusal, word := problem.From(err), "ERR"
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
