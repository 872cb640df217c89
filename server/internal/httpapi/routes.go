package httpapi

import (
	"net/http"

	"github.com/ticketd/ticketd/server/internal/access"
	"github.com/ticketd/ticketd/server/internal/service"
)

// routes is the whole interface. The comment above a route is its help: `go generate` puts
// it into openapi.json and docs/reference.md, with what the operation's types say.
var routes = []struct {
	topic  string
	routes []route
}{
	{"Sequences", []route{
		// Create a sequence, change its limits, or bring it back. With another definition it is a 409 `conflict`.
		{pattern: "PUT /v1/sequences/{name}", id: "putSequence", operation: create(service.Admin.DefineSequence), action: "sequence.put"},
		// Describe a sequence.
		{pattern: "GET /v1/sequences/{name}", id: "getSequence", operation: bind(service.Reader.Sequence)},
		// Retire a sequence. It issues nothing more, but is not forgotten.
		{pattern: "DELETE /v1/sequences/{name}", id: "retireSequence", operation: perform(service.Admin.Retire), action: "sequence.delete"},
		// List the sequences.
		{pattern: "GET /v1/sequences", id: "listSequences", operation: bind(service.Browser.Sequences), turn: access.Lists},
		// Take a block of IDs. It is on the disks of a majority, and lies above every block that was received before.
		{pattern: "POST /v1/sequences/{name}/blocks", id: "grantBlock", operation: byHand[service.BlockRequest, block](grantBlock),
			key: keyHonoured},
		// Take IDs from a node's memory. They are unique and rise on each node, but are unordered between nodes.
		{pattern: "POST /v1/sequences/{name}/ids", id: "takeSequenceIDs", operation: byHand[count, service.IDs](sequenceIDs),
			key: keyRefused},
		// Burn every ID up to a value.
		{pattern: "POST /v1/sequences/{name}/advance", id: "advanceSequence", operation: bind(service.Admin.Advance),
			action: "sequence.advance"},
		// List the partitions in use, in the order of their names' bytes.
		{pattern: "GET /v1/sequences/{name}/partitions", id: "listPartitions", operation: bind(service.Issuer.Partitions),
			turn: access.Lists},
		// List who took each ID, and which IDs were skipped. Each partition's rows come in the order of their IDs.
		{pattern: "GET /v1/sequences/{name}/ledger", id: "listLedger", operation: bind(service.Issuer.Ledger), turn: access.Lists},
		// Read text in the sequence's format. Another shape or a wrong check digit is a 400. The ID need not have been issued.
		{pattern: "GET /v1/sequences/{name}/parse", id: "parseFormatted", operation: bind(service.Reader.Parse)},
		// Close the partitions under a prefix, used or not. A new grant is then a 409 `closed`, and a repeat is still answered.
		{pattern: "POST /v1/sequences/{name}/close", id: "closePartitions", operation: bind(service.Admin.ClosePartitions),
			action: "sequence.close"},
		// Reopen a closed prefix, unless it has been forgotten.
		{pattern: "POST /v1/sequences/{name}/reopen", id: "reopenPartitions", operation: bind(service.Admin.ReopenPartitions),
			action: "sequence.reopen"},
		// Free the partitions, keys and ledger rows under a closed prefix, for good. Call again for as long as there is a `next_page`.
		{pattern: "POST /v1/sequences/{name}/forget", id: "forgetPartitions", operation: bind(service.Admin.ForgetPartitions),
			action: "sequence.forget"},
		// Take only advances and reads.
		{pattern: "POST /v1/sequences/{name}/freeze", id: "freezeSequence", operation: bind(service.Admin.FreezeSequence),
			action: "sequence.freeze"},
		// End a freeze.
		{pattern: "POST /v1/sequences/{name}/resume", id: "resumeSequence", operation: bind(service.Admin.ResumeSequence),
			action: "sequence.resume"},
		// Turn IDs into public IDs, which hide their order.
		{pattern: "POST /v1/sequences/{name}/encrypt", id: "encryptSequenceIDs", operation: bind(service.Issuer.Encrypt)},
		// Turn public IDs back into IDs.
		{pattern: "POST /v1/sequences/{name}/decrypt", id: "decryptSequenceIDs", operation: bind(service.Issuer.Decrypt)},
		// Get the key of the public IDs.
		{pattern: "GET /v1/sequences/{name}/key", id: "getSequenceKey", operation: bind(service.Admin.Key), action: "sequence.key"},
	}},

	{"Code spaces", []route{
		// Create a code space, change its limits, or bring it back. With another definition it is a 409 `conflict`.
		{pattern: "PUT /v1/codespaces/{name}", id: "putCodeSpace", operation: create(service.Admin.DefineCodeSpace),
			action: "codespace.put", turn: access.BulkWork},
		// Describe a code space.
		{pattern: "GET /v1/codespaces/{name}", id: "getCodeSpace", operation: show(service.Reader.CodeSpace), turn: access.BulkWork},
		// Retire a code space. It issues nothing more, but is not forgotten.
		{pattern: "DELETE /v1/codespaces/{name}", id: "retireCodeSpace", operation: perform(service.Admin.Retire),
			action: "codespace.delete"},
		// List the code spaces.
		{pattern: "GET /v1/codespaces", id: "listCodeSpaces", operation: bind(service.Browser.CodeSpaces), turn: access.Lists},
		// Take random codes.
		{pattern: "POST /v1/codespaces/{name}/codes", id: "drawCodes", operation: byHand[count, codes](drawCodes), key: keyRefused},
		// Claim an alias. Of all claims to one alias exactly one wins. The rest get 409 `alias_taken`.
		{pattern: "POST /v1/codespaces/{name}/aliases", id: "claimAlias", operation: byHand[claim, alias](claimAlias),
			key: keyHonoured, status: http.StatusCreated},
		// Ask whether a code or alias is used.
		{pattern: "GET /v1/codespaces/{name}/codes/{code}", id: "lookUpCode", operation: bind(service.Issuer.LookUpCode)},
		// Claim the codes that another system issued. The body is a file of up to 1 GiB, which is checked whole first.
		{pattern: "POST /v1/codespaces/{name}/imports", id: "importCodes", action: "codespace.import", key: keyRefused, stream: true,
			operation: byHand[service.ImportOptions, service.ImportReport](importCodes)},
		// Take only imports and look-ups.
		{pattern: "POST /v1/codespaces/{name}/freeze", id: "freezeCodeSpace", operation: bind(service.Admin.FreezeCodeSpace),
			action: "codespace.freeze", turn: access.BulkWork},
		// End a freeze.
		{pattern: "POST /v1/codespaces/{name}/resume", id: "resumeCodeSpace", operation: bind(service.Admin.ResumeCodeSpace),
			action: "codespace.resume", turn: access.BulkWork},
	}},

	{"Snowflakes", []route{
		// Create a snowflake, widen its workers, or bring it back. With another definition it is a 409 `conflict`.
		{pattern: "PUT /v1/snowflakes/{name}", id: "putSnowflake", operation: create(service.Admin.DefineSnowflake),
			action: "snowflake.put"},
		// Describe a snowflake.
		{pattern: "GET /v1/snowflakes/{name}", id: "getSnowflake", operation: show(service.Reader.Snowflake)},
		// Retire a snowflake. It issues nothing more, but is not forgotten.
		{pattern: "DELETE /v1/snowflakes/{name}", id: "retireSnowflake", operation: perform(service.Admin.Retire),
			action: "snowflake.delete"},
		// List the snowflakes.
		{pattern: "GET /v1/snowflakes", id: "listSnowflakes", operation: bind(service.Browser.Snowflakes), turn: access.Lists},
		// Take IDs.
		{pattern: "POST /v1/snowflakes/{name}/ids", id: "takeSnowflakeIDs", operation: byHand[stampRequest, service.IDs](snowflakeIDs),
			key: keyRefused},
		// Decode an ID.
		{pattern: "GET /v1/snowflakes/{name}/ids/{id}", id: "decodeSnowflake", operation: bind(service.Reader.DecodeSnowflake)},
		// Lease a worker, to make IDs in your own process.
		{pattern: "POST /v1/snowflakes/{name}/leases", id: "takeLease", operation: bind(service.Issuer.TakeLease), key: keyRefused},
		// Extend a lease. If the worker has gone to another holder, the reply is 409 `lease_lost`.
		{pattern: "POST /v1/snowflakes/{name}/leases/{lease}/renew", id: "renewLease", operation: bind(service.Issuer.RenewLease),
			key: keyRefused},
		// Give a lease back.
		{pattern: "DELETE /v1/snowflakes/{name}/leases/{lease}", id: "releaseLease", operation: perform(service.Issuer.ReleaseLease)},
		// List the leases.
		{pattern: "GET /v1/snowflakes/{name}/leases", id: "listLeases", operation: show(service.Reader.Leases), turn: access.Lists},
		// Turn IDs into public IDs, which hide their order.
		{pattern: "POST /v1/snowflakes/{name}/encrypt", id: "encryptSnowflakeIDs", operation: bind(service.Issuer.Encrypt)},
		// Turn public IDs back into IDs.
		{pattern: "POST /v1/snowflakes/{name}/decrypt", id: "decryptSnowflakeIDs", operation: bind(service.Issuer.Decrypt)},
		// Get the key of the public IDs.
		{pattern: "GET /v1/snowflakes/{name}/key", id: "getSnowflakeKey", operation: bind(service.Admin.Key), action: "snowflake.key"},
	}},

	{"Other formats", []route{
		// Make IDs that need no quorum.
		{pattern: "POST /v1/ids/{format}", id: "newIDs", operation: bind(service.Maker.NewIDs), key: keyRefused},
		// Decode a UUID, ULID, TypeID, ObjectID or snowflake. With `layout`, `epoch` or `tick`, the value is a snowflake.
		{pattern: "GET /v1/decode/{value}", id: "decode", operation: bind(service.Browser.Decode)},
		// Ask what a text is, whether it is mistyped, and who got it. It is tried on every generator that the token reaches.
		{pattern: "GET /v1/identify", id: "identify", operation: bind(service.Browser.Identify), turn: access.Lists},
	}},

	{"Cluster", []route{
		// Add a node that is waiting. It returns once the node has caught up, or with a 504 after a minute.
		{pattern: "POST /v1/nodes", id: "addNode", operation: bind(service.Operator.AddNode), action: "node.add"},
		// Remove a node. It is a 409 `would_lose_quorum` if the live voters would then be no majority.
		{pattern: "DELETE /v1/nodes/{node}", id: "removeNode", operation: bind(service.Operator.RemoveNode), action: "node.remove"},
		// Move the leadership.
		{pattern: "POST /v1/leader/transfer", id: "transferLeader", operation: bind(service.Operator.TransferLeader),
			action: "leader.transfer"},
		// Move the cluster to the newest format, for good. While a member is older or silent, it is a 409 that names it.
		{pattern: "POST /v1/upgrade/finish", id: "finishUpgrade", operation: show(service.Operator.FinishUpgrade),
			action: "upgrade.finish"},
		// Download a backup. It holds the whole state, with the generators' keys.
		{pattern: "GET /v1/backup", id: "getBackup", operation: byHand[none, none](backup),
			action: "backup.save", sends: "application/octet-stream"},
		// Describe the archive. It names generators of every prefix, so it takes a token without one.
		{pattern: "GET /v1/archive", id: "getArchive", operation: show(service.Overseer.Archive), turn: access.Lists},
		// Enable the archive. It is a 409 if the leader has no archive, or cannot write it.
		{pattern: "PUT /v1/archive", id: "enableArchive", operation: show(service.Operator.EnableArchive), action: "archive.enable"},
		// Disable the archive, and lift the horizons. The archive is told first. If it cannot be, this is a 409.
		{pattern: "DELETE /v1/archive", id: "disableArchive", operation: bind(service.Operator.DisableArchive), action: "archive.disable"},
		// Describe this node. It needs no leader.
		{pattern: "GET /v1/status", id: "getStatus", operation: bind(service.Monitor.Status), always: true},
		// Describe every node. It needs no leader.
		{pattern: "GET /v1/nodes", id: "listNodes", operation: show(service.Monitor.Nodes), always: true},
	}},

	{"Tokens", []route{
		// Create a token, or change its budget, expiry or secrets. Only the reply that makes a secret shows it.
		{pattern: "PUT /v1/tokens/{token}", id: "createToken", operation: create(service.Operator.PutToken),
			action: "token.put", key: keyRefused},
		// Revoke a token.
		{pattern: "DELETE /v1/tokens/{token}", id: "revokeToken", operation: perform(service.Operator.RevokeToken), action: "token.revoke"},
		// List the tokens.
		{pattern: "GET /v1/tokens", id: "listTokens", operation: show(service.Operator.Tokens), action: "token.list", turn: access.Lists},
	}},

	{"Definitions", []route{
		// List the definitions, without settings that are at their defaults. Tokens take the role `monitor` or `admin`, and no prefix.
		{pattern: "GET /v1/definitions", id: "listDefinitions", operation: bind(service.Browser.Definitions), turn: access.Lists},
		// Ask what the PUTs of some definitions would do, one after another. It changes nothing. The body may have 32 MiB.
		{pattern: "POST /v1/definitions/plan", id: "planDefinitions", turn: access.Lists, bodyBytes: maxPlanBytes,
			operation: byHand[service.Definitions, service.Plan](planDefinitions)},
	}},

	{"Monitoring", []route{
		// List the generators that have stopped, or soon will. While the whole cluster issues nothing, it is a 503 that says why.
		{pattern: "GET /v1/troubles", id: "listTroubles", operation: show(service.Browser.Troubles), turn: access.Lists},
		// Scrape the metrics.
		{pattern: "GET /metrics", id: "getMetrics", operation: byHand[none, none](scrape), always: true, sends: "text/plain"},
		// Ask whether the process answers.
		{pattern: "GET /livez", id: "live", operation: open(live), always: true, sends: "text/plain"},
		// Ask whether this node can get a block granted. If not, it is a 503.
		{pattern: "GET /readyz", id: "ready", operation: open(ready), always: true, sends: "text/plain"},
		// Get this description.
		{pattern: "GET /openapi.json", id: "getOpenAPI", operation: open(describeAPI), always: true, sends: jsonType},
		// Get the status page.
		{pattern: "GET /", id: "getStatusPage", operation: open(statusPage), always: true, sends: "text/html"},
		// Get one of the status page's files.
		{pattern: "GET /static/{file}", id: "getStatusPageFile", operation: open(statusPageFile), always: true, sends: "*/*"},
	}},
}
