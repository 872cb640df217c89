package transport

import "errors"

// raftAppendEntries is the first byte of a message that only a leader sends, in
// the protocol of hashicorp/raft's network transport.
const raftAppendEntries = 0

// overhear takes a call that is meant for a member of a predecessor, while this node
// is on probation. It finds out whether the caller leads, and always returns an error.
func (m *Mux) overhear(conn *Conn, h hello) error {
	v := verdict{refusal: "the node at this address was restored from the caller's cluster, and is no member of it"}
	leads := false
	if h.channel != raftChannel {
		_ = conn.send(v.fields) // the connection ends either way
	} else if conn.send(new(verdict).fields) == nil {
		// The caller is let in only so that it sends its message. It gets no answer.
		kind, err := conn.reader.ReadByte()
		leads = err == nil && kind == raftAppendEntries
	}
	m.config.PredecessorCalled(h.cluster, leads)
	return errors.New(v.refusal)
}
