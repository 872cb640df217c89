import { TicketdError } from "./errors.js";
import type { Reply } from "./reply.js";
import type { LedgerFilter, LedgerRow } from "./values.js";

const LARGEST_PAGE = 1000;

/** Returns the query for a ledger's first page. */
export function ledgerQuery({ partition, key, id, prefix, since, until }: LedgerFilter): Record<string, string> {
  const query: Record<string, string> = { limit: String(LARGEST_PAGE) };
  const filters = { partition, key, id: id?.toString(), prefix, since: since?.toISOString(), until: until?.toISOString() };
  for (const [name, value] of Object.entries(filters)) {
    // A tenant's name that is missing must not select every tenant's rows.
    if (value === "") throw new TicketdError("invalid", `the filter ${name} is empty`);
    if (value !== undefined) query[name] = value;
  }
  return query;
}

export function ledgerRow(row: Reply): LedgerRow {
  return {
    partition: row.optionalText("partition"),
    first: row.integer("first"),
    last: row.integer("last"),
    firstFormatted: row.optionalText("first_formatted"),
    lastFormatted: row.optionalText("last_formatted"),
    key: row.optionalText("key"),
    skipped: row.optionalText("skipped"),
    time: new Date(row.text("time")),
  };
}
