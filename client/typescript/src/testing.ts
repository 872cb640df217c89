/** A cluster in memory, for the unit tests of applications. Import it from "ticketd/testing". */
import { exactly, type Request } from "./caller.js";
import { Client } from "./client.js";
import { TicketdError } from "./errors.js";
import { FakeSequence, invalid, type Definition } from "./fake-sequence.js";

/** The fields of all requests. */
interface Body extends Definition {
  size?: number;
  partition?: string;
  count?: number;
  alias?: string;
}

/**
 * Gives real clients that need no network. It has sequences, with their partitions, keys, ledgers and simple formats.
 * Every code space and snowflake generator exists, and has no rules of its own. What it lacks, such as `parse` and
 * check digits, throws an error that says so.
 */
export class FakeCluster {
  /** While this is false, calls fail at once with `unavailable`. */
  available = true;

  readonly #sequences: Map<string, FakeSequence>;
  /** Each as space/code. */
  readonly #usedCodes = new Set<string>();
  /** The alias, by space/key. */
  readonly #claims = new Map<string, string>();
  #codesDrawn = 0;
  /** Past 2^53, as real ones are. */
  #snowflake = BigInt(Date.now()) << 22n;

  /** `sequences` names plain ones to start with. */
  constructor(...sequences: string[]) {
    this.#sequences = new Map(sequences.map((name) => [name, new FakeSequence(name, {})]));
  }

  /** Returns a new client of this cluster. */
  client(): Client {
    let closed = false;
    const answer = (request: Request): string => {
      if (closed) throw new TicketdError("closed", "the client is closed");
      if (!this.available) throw new TicketdError("unavailable", "cluster unavailable: the test has turned the fake off");
      return JSON.stringify(this.#answer(request), exactly);
    };
    const close = (): void => {
      closed = true;
    };
    return new Client(undefined, {}, { send: (request) => Promise.resolve(request).then(answer), close });
  }

  #answer({ method, path: [kind = "", name = "", action = "", code = ""], query = {}, body = {}, key }: Request): object {
    const { size, partition, count = 1, alias = "" } = body as Body;
    if (!(count >= 1 && count <= 10_000)) throw invalid("the count must be from 1 to 10000");
    switch (`${method} ${kind}/${action}`) {
      case "PUT sequences/":
        if (!this.#sequences.has(name)) this.#sequences.set(name, new FakeSequence(name, body));
        return this.#sequence(name).describe();
      case "GET sequences/":
        return this.#sequence(name).describe();
      case "POST sequences/blocks":
        return this.#sequence(name).block(size, partition, key);
      case "POST sequences/ids":
        return this.#sequence(name).ids(count);
      case "GET sequences/ledger":
        return this.#sequence(name).ledger(query);
      case "POST codespaces/codes":
        return { codes: Array.from({ length: count }, () => this.#drawCode(name)) };
      case "POST codespaces/aliases":
        return this.#claim(name, alias, key);
      case "GET codespaces/codes":
        return { code, canonical: code, used: this.#usedCodes.has(`${name}/${code}`), valid: true };
      case "POST snowflakes/ids":
        return { ids: Array.from({ length: count }, () => this.#snowflake++) };
      default:
        throw new Error(`the fake has no ${action}: use ticketd dev --nodes 1`);
    }
  }

  #sequence(name: string): FakeSequence {
    const sequence = this.#sequences.get(name);
    if (!sequence) throw new TicketdError("not_found", `there is no sequence "${name}"`, { status: 404 });
    return sequence;
  }

  #drawCode(space: string): string {
    this.#codesDrawn++;
    const code = `c${String(this.#codesDrawn).padStart(6, "0")}`;
    if (this.#usedCodes.has(`${space}/${code}`)) return this.#drawCode(space);
    this.#usedCodes.add(`${space}/${code}`);
    return code;
  }

  #claim(space: string, alias: string, key = ""): object {
    const earlier = this.#claims.get(`${space}/${key}`);
    if (earlier !== undefined && earlier !== alias) {
      throw new TicketdError("key_mismatch", "the key was used for another alias", { status: 422 });
    }
    if (earlier === undefined && this.#usedCodes.has(`${space}/${alias}`)) {
      throw new TicketdError("alias_taken", "the alias is used", { status: 409 });
    }
    this.#usedCodes.add(`${space}/${alias}`);
    this.#claims.set(`${space}/${key}`, alias);
    return { canonical: alias };
  }
}
