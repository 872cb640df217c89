import { hasCode, TicketdError } from "./errors.js";
import type { Block, BlockRequest, Sequence, SequenceConfig } from "./values.js";

/** A block is at most this fraction of what the sequence has left, so that restarts cannot eat a small one. */
const SPARE_SHARE = 1000n;
/** How long it takes to notice a raised max or max_block. */
const LIMITS_LIFE_MS = 60_000;

/** The calls of a `Client` that a counter makes. */
export interface Sequences {
  sequence(name: string): Promise<Sequence>;
  ensureSequence(name: string, config: SequenceConfig): Promise<Sequence>;
  block(name: string, request: BlockRequest): Promise<Block>;
}

/** Takes one sequence's blocks, each above the last. */
export class BlockSource {
  readonly name: string;
  /** How to create the sequence, if it is missing before it has ever been seen. */
  create: SequenceConfig | undefined;
  readonly #client: Sequences;
  #seen = false;
  /** The highest ID granted so far. */
  #last = -1n;
  #limits: Sequence | undefined;
  #limitsReadAt = 0;
  #left = 0n;

  constructor(client: Sequences, name: string) {
    this.name = name;
    this.#client = client;
  }

  /** Returns a block of `want` IDs, or fewer if the sequence cannot spare them. */
  async take(want: number): Promise<Block> {
    const block = await this.#takeAtMost(want).catch((cause: unknown) => {
      if (!hasCode(cause, "outcome_unknown")) throw cause;
      // What may have been granted is burned, so for the counter's callers nothing changed.
      throw new TicketdError("unavailable", `cluster unavailable: ${cause.message}`, { cause });
    });
    if (block.first <= this.#last) {
      throw new TicketdError(
        "went_back",
        `the sequence "${this.name}" went back: a block from ${block.first} came after one up to ${this.#last}; ` +
          "check that every address is of one cluster, and that its data was not rolled back",
      );
    }
    this.#last = block.last;
    return block;
  }

  async #takeAtMost(want: number): Promise<Block> {
    const { max, maxBlock } = await this.#readLimits();
    const size = Math.max(1, Math.min(want, maxBlock, Number(this.#left / SPARE_SHARE)));
    try {
      const block = await this.#client.block(this.name, { size });
      this.#left = (max - block.last) / block.step;
      return block;
    } catch (error) {
      // Others took what was left, max_block was lowered, or the token's budget has less.
      if (size === 1 || !hasCode(error, "exhausted", "invalid", "over_budget")) throw error;
      this.#limits = undefined;
      return this.#takeAtMost(Math.floor(size / 2));
    }
  }

  async #readLimits(): Promise<Sequence> {
    if (!this.#limits || performance.now() - this.#limitsReadAt > LIMITS_LIFE_MS) {
      const client = this.#client;
      // If it goes missing later, the cluster has lost its data, and a new one would repeat its IDs.
      const create = this.#seen ? undefined : this.create;
      this.#limits = await (create ? client.ensureSequence(this.name, create) : client.sequence(this.name));
      this.#seen = true;
      this.#left = this.#limits.remaining;
      this.#limitsReadAt = performance.now();
    }
    return this.#limits;
  }
}
