// Makes the calls of client/testdata/scenarios: reads a step a line, and writes its result.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

import { Client, TicketdError } from "ticketd";

let client;
const counters = new Map();

const exact = (text) => (text === undefined ? undefined : BigInt(text));
const time = (text) => text && new Date(text);
const definition = ({ start, step, max, hidden_parts, ...rest }) => {
  return { ...rest, start: exact(start), step: exact(step), max: exact(max), hiddenParts: hidden_parts };
};
const failure = (error) => {
  if (!(error instanceof TicketdError)) throw error;
  return { error: error.code, message: error.message };
};

const verbs = {
  connect({ addresses, token, ca, timeout_ms }) {
    try {
      client = new Client(addresses, { token, tls: ca && { ca: readFileSync(ca) }, timeoutMs: timeout_ms });
    } catch {
      return { error: "bad_options" };
    }
  },
  close: () => client.close(),
  counter({ name, reserve_ms, config }) {
    counters.set(name, client.counter(name, { reserveMs: reserve_ms, create: config && definition(config) }));
  },
  drop_counter: ({ name }) => client.dropCounter(name),
  async next({ name, count, callers = 1, timeout_ms }) {
    const signal = timeout_ms && AbortSignal.timeout(timeout_ms);
    const drawn = Array.from({ length: callers }, () => []);
    const draw = async (ids) => {
      while (ids.length < count) ids.push(await counters.get(name).next({ signal }));
    };
    return { drawn, ...(await Promise.all(drawn.map(draw)).then(() => ({}), failure)) };
  },
  ensure_sequence: ({ name, config }) => client.ensureSequence(name, definition(config)),
  async block({ name, ...request }) {
    const block = await client.block(name, request);
    return { ...block, all: [...block], first_formatted: block.firstFormatted, last_formatted: block.lastFormatted };
  },
  ids: async ({ name, count }) => ({ ids: await client.ids(name, count) }),
  async formatted_ids({ name, count }) {
    const ids = await client.formattedIds(name, count);
    return { ids: ids.map(({ id }) => id), formatted: ids.map(({ formatted }) => formatted) };
  },
  parse: ({ name, text, tenant }) => client.parse(name, text, { tenant }),
  async ledger({ name, id, since, until, ...filter }) {
    const rows = [];
    for await (const row of client.ledger(name, { ...filter, id: exact(id), since: time(since), until: time(until) })) {
      rows.push(row);
    }
    return { firsts: rows.map((row) => row.first), keys: rows.map((row) => row.key ?? row.skipped) };
  },
  snowflake_ids: async ({ name, count, fields }) => ({ ids: await client.snowflakeIds(name, count, fields) }),
  codes: async ({ name, count }) => ({ codes: await client.codes(name, count) }),
  claim_alias: async ({ name, alias, key }) => ({ canonical: await client.claimAlias(name, alias, { key }) }),
  look_up_code: ({ name, code }) => client.lookUpCode(name, code),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [, verb, args] = /^(\S+) (.*)/.exec(line);
  const result = await Promise.resolve(verbs[verb](JSON.parse(args))).catch(failure);
  console.log(JSON.stringify(result ?? {}, (_, value) => (typeof value === "bigint" ? String(value) : value)));
}
