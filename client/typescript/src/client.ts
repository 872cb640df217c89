import { randomUUID } from "node:crypto";

import { Caller, callerFromEnvironment, type ClientOptions, type Request, type Transport } from "./caller.js";
import { Counter, type CounterOptions } from "./counter.js";
import { hasCode, TicketdError } from "./errors.js";
import { ledgerQuery, ledgerRow } from "./ledger.js";
import { Reply } from "./reply.js";
import type {
  Block,
  BlockRequest,
  CodeStatus,
  FormattedId,
  LedgerFilter,
  LedgerRow,
  ParsedId,
  Sequence,
  SequenceConfig,
} from "./values.js";

/** A ledger, which needs the caller's own key, refuses those that start so. */
export const MADE_UP_KEY = "made-up:";
/** That a client keeps. A cluster holds as many generators by default. */
const MAX_COUNTERS = 100_000;

/** Talks to one cluster. Make one and share it. A call that fails rejects with a `TicketdError`. */
export class Client {
  readonly #caller: Transport;
  readonly #counters = new Map<string, Counter>();

  /**
   * Name every node, each as host:port or a URL, in a list or with commas. Nothing connects until the first call.
   *
   * Without `addresses` it reads TICKETD_ADDR, and what `options` lacks from TICKETD_TOKEN and TICKETD_CA_CERT.
   * With them it reads none of these, so that one cluster's token is not sent to another.
   */
  constructor(addresses?: string | readonly string[], options?: ClientOptions);
  /** @internal */
  constructor(addresses: undefined, options: ClientOptions, transport: Transport);
  constructor(addresses?: string | readonly string[], options: ClientOptions = {}, transport?: Transport) {
    this.#caller = transport ?? (addresses === undefined ? callerFromEnvironment(options) : new Caller(addresses, options));
  }

  /** Ends all calls with the code `closed`. Counters first hand out what they hold. An idle client needs no close. */
  close(): void {
    this.#caller.close();
  }

  /** Returns the client's one counter for a sequence that is not partitioned. It needs no cluster yet. */
  counter(name: string, options: CounterOptions = {}): Counter {
    const counter = this.#counters.get(name) ?? new Counter(this, name);
    counter.addOptions(options);
    if (this.#counters.size < MAX_COUNTERS) this.#counters.set(name, counter);
    return counter;
  }

  /** Makes `counter` return a new one, without the old one's IDs and options, as after an advance. */
  dropCounter(name: string): void {
    this.#counters.delete(name);
  }

  /** Describes a sequence. The answer is never stale. */
  async sequence(name: string): Promise<Sequence> {
    const reply = await this.#send({ method: "GET", path: ["sequences", name] });
    return {
      name: reply.text("name"),
      start: reply.integer("start"),
      step: reply.integer("step"),
      max: reply.integer("max"),
      maxBlock: Number(reply.integer("max_block")),
      partitioned: reply.flag("partitioned") ?? false,
      redisPrefix: reply.optionalText("redis_prefix"),
      format: reply.optionalText("format"),
      ledger: reply.flag("ledger") ?? false,
      hiddenParts: reply.has("hidden_parts") ? Number(reply.integer("hidden_parts")) : 0,
      frozen: reply.flag("frozen") ?? false,
      retired: reply.flag("retired") ?? false,
      remaining: reply.integer("remaining"),
    };
  }

  /**
   * Creates a sequence if there is none of that name. It is safe to call at every start.
   *
   * One that exists is only read, which any token may do: its limits stay as an operator has set them, and a
   * retired one is `retired`. It is a `conflict` if `config` sets something that never changes to another value.
   */
  async ensureSequence(name: string, config: SequenceConfig = {}): Promise<Sequence> {
    const sequence = await this.sequence(name).catch(async (error: unknown) => {
      if (!hasCode(error, "not_found")) throw error;
      const { maxBlock, keepKeys, redisPrefix, hiddenParts, ...rest } = config;
      const renamed = { max_block: maxBlock, keep_keys: keepKeys, redis_prefix: redisPrefix, hidden_parts: hiddenParts };
      return this.#createSequence(name, { ...rest, ...renamed });
    });
    if (sequence.retired) {
      throw new TicketdError("retired", `"${name}" was deleted; an admin can bring it back by creating it again`);
    }
    // With a format, to leave hiddenParts out means 0, since any other number gives other texts.
    const expected = { ...config, hiddenParts: config.hiddenParts ?? (config.format ? 0 : undefined) };
    for (const field of ["start", "step", "partitioned", "redisPrefix", "format", "ledger", "hiddenParts"] as const) {
      const [wanted, found] = [String(expected[field]), String(sequence[field])];
      if (expected[field] !== undefined && wanted !== found) {
        throw new TicketdError("conflict", `"${name}" exists with ${field} ${found}, not ${wanted}`);
      }
    }
    return sequence;
  }

  /** Takes IDs that lie above every block received before the call, by anyone. */
  async block(name: string, { size, partition, key }: BlockRequest = {}): Promise<Block> {
    key ??= partition === undefined ? undefined : MADE_UP_KEY + randomUUID();
    const path = ["sequences", name, "blocks"];
    const reply = await this.#send({ method: "POST", path, body: { size, partition }, key, forLeader: true });
    const [first, last] = [reply.integer("first"), reply.integer("last")];
    const [step, count] = [reply.integer("step"), reply.integer("size")];
    if (step < 1n || count < 1n || first + (count - 1n) * step !== last) throw reply.bad("last");
    return {
      first,
      last,
      step,
      size: Number(count),
      firstFormatted: reply.optionalText("first_formatted"),
      lastFormatted: reply.optionalText("last_formatted"),
      *[Symbol.iterator]() {
        for (let id = first; id <= last; id += step) yield id;
      },
    };
  }

  /** Takes up to 10,000 IDs from one node's memory. They are not ordered between nodes. */
  async ids(name: string, count = 1): Promise<bigint[]> {
    const reply = await this.#send({ method: "POST", path: ["sequences", name, "ids"], body: { count } });
    return reply.integers("ids", count);
  }

  /** Like `ids`, with each ID in the sequence's format, or as a plain number if it has none. */
  async formattedIds(name: string, count = 1): Promise<FormattedId[]> {
    const reply = await this.#send({ method: "POST", path: ["sequences", name, "ids"], body: { count } });
    const ids = reply.integers("ids", count);
    const formatted = reply.texts(reply.has("formatted") ? "formatted" : "ids", count);
    return ids.map((id, i) => ({ id, formatted: String(formatted[i]) }));
  }

  /** Reads a formatted ID back. A wrong check digit is `invalid`. `tenant` is what `hiddenParts` left out of the text. */
  async parse(name: string, text: string, { tenant }: { tenant?: string } = {}): Promise<ParsedId> {
    const query: Record<string, string> = tenant === undefined ? { text } : { text, tenant };
    const reply = await this.#send({ method: "GET", path: ["sequences", name, "parse"], query });
    return { id: reply.integer("id"), partition: reply.optionalText("partition") };
  }

  /** Yields the rows of a sequence's ledger, each partition's in the order of their IDs. It holds one page at a time. */
  async *ledger(name: string, filter: LedgerFilter = {}): AsyncGenerator<LedgerRow, void, undefined> {
    const query = ledgerQuery(filter);
    for (;;) {
      const reply = await this.#send({ method: "GET", path: ["sequences", name, "ledger"], query });
      const nextPage = reply.optionalText("next_page");
      if (nextPage && nextPage === query.page) throw reply.bad("next_page");
      yield* reply.objects("grants").map(ledgerRow);
      if (!nextPage) return;
      query.page = nextPage;
    }
  }

  /** Draws up to 10,000 codes of a code space. */
  async codes(name: string, count = 1): Promise<string[]> {
    const reply = await this.#send({ method: "POST", path: ["codespaces", name, "codes"], body: { count } });
    return reply.texts("codes", count);
  }

  /**
   * Takes an alias for good, or fails with `alias_taken`. Returns the form to store.
   *
   * A later call with the same idempotency `key` succeeds too. With none the client makes one up, so that a
   * retry does not lose to the call's own first attempt.
   */
  async claimAlias(name: string, alias: string, { key = randomUUID() }: { key?: string } = {}): Promise<string> {
    const reply = await this.#send({ method: "POST", path: ["codespaces", name, "aliases"], body: { alias }, key });
    return reply.text("canonical");
  }

  /** Tells whether a code or an alias is used. The answer is never stale. */
  async lookUpCode(name: string, code: string): Promise<CodeStatus> {
    const reply = await this.#send({ method: "GET", path: ["codespaces", name, "codes", code] });
    const used = reply.flag("used");
    if (used === undefined) throw reply.bad("used");
    return { code: reply.text("code"), canonical: reply.text("canonical"), used, valid: reply.flag("valid") };
  }

  /** Takes up to 10,000 snowflakes from a node. `fields` fills the layout's own, such as a shard. */
  async snowflakeIds(name: string, count = 1, fields?: Record<string, number | bigint>): Promise<bigint[]> {
    const reply = await this.#send({ method: "POST", path: ["snowflakes", name, "ids"], body: { count, fields } });
    return reply.integers("ids", count);
  }

  async #createSequence(name: string, body: object): Promise<Sequence> {
    try {
      await this.#send({ method: "PUT", path: ["sequences", name], body });
    } catch (refusal) {
      if (!hasCode(refusal, "outdated", "conflict")) throw refusal;
      // Someone else was quicker. If it is still missing, its name or Redis prefix clashes with another's.
      return this.sequence(name).catch((error: unknown) => {
        throw hasCode(error, "not_found") ? refusal : error;
      });
    }
    return this.sequence(name);
  }

  async #send(request: Request): Promise<Reply> {
    return new Reply(await this.#caller.send(request));
  }
}
