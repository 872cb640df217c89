import { MADE_UP_KEY } from "./client.js";
import { TicketdError } from "./errors.js";

const FIELD = /\{partition\}|\{id(?::(\d+))?\}/g;
const SEPARATOR = /[^\p{L}\p{N}]/u;

/** The body of the API's request that creates a sequence. */
export interface Definition {
  start?: bigint | number;
  step?: bigint | number;
  max?: bigint | number;
  max_block?: number;
  partitioned?: boolean;
  format?: string;
  ledger?: boolean;
  hidden_parts?: number;
}

/** Both a block and a ledger's row, as the API writes them. */
interface Grant {
  partition?: string;
  first: bigint;
  last: bigint;
  step: bigint;
  size: number;
  first_formatted?: string;
  last_formatted?: string;
  key?: string;
  time: Date;
}

export function invalid(message: string): TicketdError {
  return new TicketdError("invalid", message, { status: 400 });
}

/** A sequence of the fake cluster. Its methods take and return what the API does. */
export class FakeSequence {
  readonly #name: string;
  readonly #definition: Definition;
  readonly #start: bigint;
  readonly #step: bigint;
  readonly #max: bigint;
  readonly #maxBlock: number;
  /** Of each partition. A plain sequence has the partition `undefined`. */
  readonly #next = new Map<string | undefined, bigint>();
  /** By partition and key. */
  readonly #grants = new Map<string, Grant>();

  constructor(name: string, definition: Definition) {
    if (definition.format?.replace(FIELD, "").includes("{")) {
      throw new Error("the fake's formats have only {id} and {partition}: use ticketd dev --nodes 1");
    }
    this.#name = name;
    this.#definition = definition;
    this.#start = BigInt(definition.start ?? 1);
    this.#step = BigInt(definition.step ?? 1);
    this.#max = BigInt(definition.max ?? 2n ** 63n - 1n);
    this.#maxBlock = definition.max_block ?? 10_000_000;
  }

  describe(): object {
    const limits = { start: this.#start, step: this.#step, max: this.#max, max_block: this.#maxBlock };
    return { ...this.#definition, ...limits, name: this.#name, remaining: this.#remaining(undefined) };
  }

  block(size: number | undefined, partition: string | undefined, key: string | undefined): Grant {
    const { partitioned = false, ledger = false } = this.#definition;
    if (Boolean(partition) !== partitioned) {
      throw invalid("a partitioned sequence needs a partition, and any other takes none");
    }
    if (ledger && (key === undefined || key.startsWith(MADE_UP_KEY))) {
      throw invalid("a sequence with a ledger needs your own idempotency key");
    }
    size ??= partitioned || ledger ? 1 : Math.min(1000, this.#maxBlock);
    if (size < 1 || size > this.#maxBlock) throw invalid(`the size must be from 1 to ${this.#maxBlock}`);
    if (key === undefined) return this.#grant(size, partition);
    const place = JSON.stringify([partition, key]);
    const grant = this.#grants.get(place) ?? { ...this.#grant(size, partition), key };
    if (grant.size !== size) throw new TicketdError("key_mismatch", "the key was used with another size", { status: 422 });
    this.#grants.set(place, grant);
    return grant;
  }

  ids(count: number): object {
    const { first, step } = this.block(count, undefined, undefined);
    const ids = Array.from({ length: count }, (_, i) => first + BigInt(i) * step);
    return { ids, formatted: ids.map((id) => this.#show(id) ?? id) };
  }

  ledger({ partition, key, id, prefix, since, until }: Partial<Record<string, string>>): object {
    if (!this.#definition.ledger) throw invalid("the sequence keeps no ledger");
    if (partition && !this.#next.has(partition)) {
      throw new TicketdError("not_found", "the partition has never been used", { status: 404 });
    }
    const selects = (row: Grant): boolean =>
      (!partition || row.partition === partition) &&
      (!key || row.key === key) &&
      (!id || (row.first <= BigInt(id) && BigInt(id) <= row.last)) &&
      (!prefix || this.#isUnder(row.partition ?? "", prefix)) &&
      (!since || row.time >= new Date(since)) &&
      (!until || row.time < new Date(until));
    return { grants: [...this.#grants.values()].filter(selects) };
  }

  /** A prefix counts only up to a separator, so `acme` does not reach `acme2`. Only a colon ends a tenant. */
  #isUnder(partition: string, prefix: string): boolean {
    if (partition === prefix) return true;
    const inTenant = prefix.split(":").length <= (this.#definition.hidden_parts ?? 0);
    const border = partition.slice(prefix.length - 1, prefix.length + 1);
    return partition.startsWith(prefix) && (inTenant ? border.includes(":") : SEPARATOR.test(border));
  }

  #remaining(partition: string | undefined): bigint {
    return (this.#max + this.#step - (this.#next.get(partition) ?? this.#start)) / this.#step;
  }

  #grant(size: number, partition: string | undefined): Grant {
    if (size > this.#remaining(partition)) {
      throw new TicketdError("exhausted", `fewer than ${size} IDs are left`, { status: 409 });
    }
    const step = this.#step;
    const first = this.#next.get(partition) ?? this.#start;
    const last = first + BigInt(size - 1) * step;
    this.#next.set(partition, last + step);
    const formatted = { first_formatted: this.#show(first, partition), last_formatted: this.#show(last, partition) };
    return { partition, first, last, step, size, ...formatted, time: new Date() };
  }

  #show(id: bigint, partition = ""): string | undefined {
    const shown = partition.split(":").slice(this.#definition.hidden_parts).join(":");
    return this.#definition.format?.replace(FIELD, (field, width: string | undefined) =>
      field === "{partition}" ? shown : String(id).padStart(Number(width ?? 0), "0"),
    );
  }
}
