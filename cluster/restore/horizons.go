package restore

// An archive of format 2 has no journal: only horizons, and a backup that may be an hour old. A restore from it moves
// every generator to its horizon, and freezes the code spaces, whose newer aliases are lost. The same is all that
// can be done with a journal that has a gap. The horizons and definitions are added to the state in fsm/recall.go.

// noJournal is the gap in an archive of format 2. That never promised more, so it is no objection.
const noJournal = "it was written before 'ticketd upgrade finish', and has no journal"

// reviewHorizons says what a restore loses if it has only the horizons to go by.
func (r *Restoration) reviewHorizons() {
	a := r.archive
	r.Unknown = append(r.Unknown,
		"Aliases claimed since the state was saved. Every code space is frozen: import them, then run 'ticketd codespace resume'.",
		"Idempotency keys used, rows of ledgers, and tokens made or revoked since then. A repeat with such a key gets a fresh grant.")
	if a.doubt != "" {
		r.Unknown = append(r.Unknown, "Whether --skip is enough, and which generators are missing: "+a.doubt+".",
			"Whether old nodes still run. These horizons may not hold them back, so stop every one.")
		return
	}
	r.Unknown = append(r.Unknown,
		"Whether old nodes run that cannot reach the archive. Their snowflakes and aliases could meet the new cluster's, so stop them.")
	if r.gap != "" && r.gap != noJournal {
		r.object("the archive's journal has a gap, so the aliases, ledger rows and changes of tokens that follow it would be lost: %s. "+
			"Put back the files that are missing, or use 'ticketd recover --archive' on a node that has survived", r.gap)
	}
}
