package httpapi

import (
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/server/internal/service"
)

// routes is the whole interface. Each handler's wrapper is its access check.
var routes = []route{
	{pattern: "PUT /v1/sequences/{name}", params: "start step max max_block keep_keys partitioned headroom redis_prefix format ledger", action: "sequence.put", serve: asAdmin(putSequence)},
	{pattern: "GET /v1/sequences/{name}", params: "partition", serve: asReader(getSequence)},
	{pattern: "DELETE /v1/sequences/{name}", action: "sequence.delete", serve: asAdmin(retire(fsm.Sequences))},
	{pattern: "GET /v1/sequences", params: "prefix sort limit page", turn: service.Lists, serve: asBrowser(list(fsm.Sequences, service.Browser.Sequences, viewPartition("")))},
	{pattern: "POST /v1/sequences/{name}/blocks", params: "size partition", key: keyHonoured, serve: asIssuer(grantBlock)},
	{pattern: "POST /v1/sequences/{name}/ids", params: "count", key: keyRefused, serve: asIssuer(sequenceIDs)},
	{pattern: "POST /v1/sequences/{name}/advance", params: "past partition partitions dry_run", action: "sequence.advance", serve: asAdmin(advanceSequence)},
	{pattern: "GET /v1/sequences/{name}/partitions", params: "prefix limit page", turn: service.Lists, serve: asIssuer(listPartitions)},
	{pattern: "GET /v1/sequences/{name}/ledger", params: "partition key id limit page", turn: service.Lists, serve: asIssuer(listLedger)},
	{pattern: "GET /v1/sequences/{name}/parse", params: "text", serve: asReader(parseFormatted)},
	{pattern: "POST /v1/sequences/{name}/freeze", action: "sequence.freeze", serve: asAdmin(freezeSequence(true))},
	{pattern: "POST /v1/sequences/{name}/resume", action: "sequence.resume", serve: asAdmin(freezeSequence(false))},
	{pattern: "POST /v1/sequences/{name}/encrypt", params: "ids", serve: asIssuer(publicIDs(fsm.Sequences).encrypt)},
	{pattern: "POST /v1/sequences/{name}/decrypt", params: "public_ids", serve: asIssuer(publicIDs(fsm.Sequences).decrypt)},
	{pattern: "GET /v1/sequences/{name}/key", action: "sequence.key", serve: asAdmin(publicIDs(fsm.Sequences).key)},

	{pattern: "PUT /v1/codespaces/{name}", params: "alphabet characters length max_length grow_at format check ignore_case scramble filter_words blocked_words reserved keep_keys headroom", turn: service.BulkWork, action: "codespace.put", serve: asAdmin(putCodeSpace)},
	{pattern: "GET /v1/codespaces/{name}", turn: service.BulkWork, serve: asReader(getCodeSpace)},
	{pattern: "DELETE /v1/codespaces/{name}", action: "codespace.delete", serve: asAdmin(retire(fsm.CodeSpaces))},
	{pattern: "GET /v1/codespaces", params: "prefix sort limit page", turn: service.Lists, serve: asBrowser(list(fsm.CodeSpaces, service.Browser.CodeSpaces, viewCodeSpace))},
	{pattern: "POST /v1/codespaces/{name}/codes", params: "count", key: keyRefused, serve: asIssuer(drawCodes)},
	{pattern: "POST /v1/codespaces/{name}/aliases", params: "alias", key: keyHonoured, serve: asIssuer(claimAlias)},
	{pattern: "GET /v1/codespaces/{name}/codes/{code}", serve: asIssuer(lookUpCode)},
	{pattern: "POST /v1/codespaces/{name}/imports", params: "column separator quotes from_urls skip_invalid literal dry_run", key: keyRefused, stream: true, action: "codespace.import", serve: asAdmin(importCodes)},
	{pattern: "POST /v1/codespaces/{name}/freeze", turn: service.BulkWork, action: "codespace.freeze", serve: asAdmin(freezeCodeSpace(true))},
	{pattern: "POST /v1/codespaces/{name}/resume", turn: service.BulkWork, action: "codespace.resume", serve: asAdmin(freezeCodeSpace(false))},

	{pattern: "PUT /v1/snowflakes/{name}", params: "layout epoch tick max_ttl workers fields", action: "snowflake.put", serve: asAdmin(putSnowflake)},
	{pattern: "GET /v1/snowflakes/{name}", serve: asReader(getSnowflake)},
	{pattern: "DELETE /v1/snowflakes/{name}", action: "snowflake.delete", serve: asAdmin(retire(fsm.Snowflakes))},
	{pattern: "GET /v1/snowflakes", params: "prefix sort limit page", turn: service.Lists, serve: asBrowser(list(fsm.Snowflakes, service.Browser.Snowflakes, viewSnowflake))},
	{pattern: "POST /v1/snowflakes/{name}/ids", params: "count fields", key: keyRefused, serve: asIssuer(snowflakeIDs)},
	{pattern: "GET /v1/snowflakes/{name}/ids/{id}", serve: asReader(decodeSnowflake)},
	{pattern: "POST /v1/snowflakes/{name}/leases", params: "ttl", key: keyRefused, serve: asIssuer(takeLease)},
	{pattern: "POST /v1/snowflakes/{name}/leases/{lease}/renew", key: keyRefused, serve: asIssuer(renewLease)},
	{pattern: "DELETE /v1/snowflakes/{name}/leases/{lease}", params: "last_ms", serve: asIssuer(releaseLease)},
	{pattern: "GET /v1/snowflakes/{name}/leases", turn: service.Lists, serve: asReader(listLeases)},
	{pattern: "POST /v1/snowflakes/{name}/encrypt", params: "ids", serve: asIssuer(publicIDs(fsm.Snowflakes).encrypt)},
	{pattern: "POST /v1/snowflakes/{name}/decrypt", params: "public_ids", serve: asIssuer(publicIDs(fsm.Snowflakes).decrypt)},
	{pattern: "GET /v1/snowflakes/{name}/key", action: "snowflake.key", serve: asAdmin(publicIDs(fsm.Snowflakes).key)},

	{pattern: "POST /v1/ids/{format}", params: "count prefix", key: keyRefused, serve: as(service.Caller.Maker, formatIDs)},
	{pattern: "GET /v1/decode/{value}", params: "layout epoch tick", serve: asBrowser(decodeValue)},

	{pattern: "PUT /v1/tokens/{token}", params: "role prefix ids_per_hour expires create_only", key: keyRefused, action: "token.put", serve: asOperator(putToken)},
	{pattern: "DELETE /v1/tokens/{token}", action: "token.revoke", serve: asOperator(revokeToken)},
	{pattern: "GET /v1/tokens", turn: service.Lists, action: "token.list", serve: asOperator(listTokens)},

	{pattern: "POST /v1/nodes", params: "gossip_addr", action: "node.add", serve: asOperator(addNode)},
	{pattern: "DELETE /v1/nodes/{node}", params: "force", action: "node.remove", serve: asOperator(removeNode)},
	{pattern: "POST /v1/leader/transfer", params: "to", action: "leader.transfer", serve: asOperator(transferLeader)},
	{pattern: "POST /v1/upgrade/finish", action: "upgrade.finish", serve: asOperator(finishUpgrade)},
	{pattern: "GET /v1/backup", action: "backup.save", serve: as(service.Caller.Saver, backup)},
	{pattern: "GET /v1/archive", turn: service.Lists, serve: as(service.Caller.MonitorOfAll, getArchive)},
	{pattern: "PUT /v1/archive", action: "archive.enable", serve: asOperator(enableArchive)},
	{pattern: "DELETE /v1/archive", params: "force", action: "archive.disable", serve: asOperator(disableArchive)},
	{pattern: "GET /v1/status", params: "digest", always: true, serve: as(service.Caller.Monitor, status)},
	{pattern: "GET /v1/nodes", always: true, serve: as(service.Caller.Monitor, listNodes)},
	{pattern: "GET /metrics", always: true, serve: as(service.Caller.MonitorOfAll, scrape)},

	{pattern: "GET /livez", always: true, serve: asAnyone(live)},
	{pattern: "GET /readyz", always: true, serve: asAnyone(ready)},
	{pattern: "GET /openapi.json", always: true, serve: asAnyone(describeAPI)},
	{pattern: "GET /", always: true, serve: asAnyone(statusPage)},
	{pattern: "GET /static/{file}", always: true, serve: asAnyone(statusPageFile)},
}
