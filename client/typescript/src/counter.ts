import { BlockSource, type Sequences } from "./block-source.js";
import { hasCode, TicketdError } from "./errors.js";
import { toNumber } from "./number.js";
import type { Block, SequenceConfig } from "./values.js";

/** Outlasts an election. */
const DEFAULT_RESERVE_MS = 2000;
const MIN_BLOCK = 16;
/** A block is at most this many times the IDs drawn from the last, so a burst is not taken for a lasting rate. */
const MAX_GROWTH = 16;
/** A fetch that has failed is tried again once this fraction more of the block is gone. */
const RETRIES_PER_BLOCK = 16;
/** Past this many IDs that were set aside and not taken, the oldest are burned. */
const MAX_ASIDE = 1_000_000;

export interface CounterOptions {
  /**
   * How long the counter should last without the cluster, at its recent rate. The longest that any call has given
   * counts, and the default is 2 seconds.
   */
  reserveMs?: number;
  /** Passed to `ensureSequence` if the counter has yet to see its sequence. */
  create?: SequenceConfig;
}

export interface NextOptions {
  /** Ends a wait for a block, with the code `unavailable`. No ID is lost, and no other caller is disturbed. */
  signal?: AbortSignal;
}

/**
 * Hands out a sequence's IDs from memory, in rising order. It asks for the next block in the background when half
 * of this one is gone. Get it from `Client.counter`.
 */
export class Counter {
  readonly #source: BlockSource;
  #reserveMs: number | undefined;

  // The open block.
  #next = 0n;
  #step = 1n;
  #size = 0;
  #drawn = 0;
  #openedAt = 0;
  /** Whoever draws this index starts a fetch. */
  #fetchAt = -1;

  #fetch: Promise<void> | undefined;
  #spare: Block | undefined;
  #wentBack: TicketdError | undefined;

  /** What `nextSync` hands out, from the index `#asideTaken` on. */
  #aside: bigint[] = [];
  #asideTaken = 0;

  constructor(client: Sequences, name: string) {
    this.#source = new BlockSource(client, name);
  }

  /** @internal */
  addOptions({ reserveMs, create }: CounterOptions): void {
    if (reserveMs !== undefined) {
      if (!(reserveMs > 0)) throw new RangeError(`reserveMs must be above 0, not ${reserveMs}`);
      this.#reserveMs = Math.max(reserveMs, this.#reserveMs ?? 0);
    }
    if (create) this.#source.create = create;
  }

  /**
   * Returns an ID above every one that the counter has returned. If it has to wait for a block and none comes, it
   * fails with `unavailable`. After an error it may be called again, but `went_back` and `closed` are final.
   */
  async next(options?: NextOptions): Promise<bigint> {
    while (this.#drawn === this.#size) {
      if (this.#wentBack) throw this.#wentBack;
      if (this.#spare) this.#open(this.#spare);
      else await this.#wait((this.#fetch ??= this.#fetchBlock()), options?.signal);
    }
    const id = this.#next;
    this.#next += this.#step;
    if (this.#drawn++ === this.#fetchAt) {
      // If this fails, whoever runs dry asks afresh, and so gets the client's whole timeout.
      this.#fetch = this.#fetchBlock().catch(() => undefined);
    }
    return id;
  }

  /** Is `next` as a `number`. From 2^53 on, where a number would be rounded, it throws a `RangeError`. */
  async nextNumber(options?: NextOptions): Promise<number> {
    return toNumber(await this.next(options));
  }

  /**
   * Takes `count` more IDs for `nextSync`, for code that cannot await, such as Drizzle's `$defaultFn`. If each task
   * sets aside as many as it will take, none runs short, however the tasks interleave.
   */
  async setAside(count: number, options?: NextOptions): Promise<void> {
    if (!Number.isInteger(count) || count < 0 || count > MAX_ASIDE) {
      throw new RangeError(`the count must be a whole number from 0 to ${MAX_ASIDE}, not ${count}`);
    }
    for (let i = 0; i < count; i++) {
      const id = await this.next(options);
      this.#aside.push(id);
    }
    this.#asideTaken = Math.max(this.#asideTaken, this.#aside.length - MAX_ASIDE);
    if (this.#asideTaken > this.#aside.length / 2) {
      this.#aside = this.#aside.slice(this.#asideTaken);
      this.#asideTaken = 0;
    }
  }

  /**
   * Returns the oldest ID that `setAside` took, which may lie below one that `next` has returned since. With none
   * left it throws, even if the counter holds others: a missing `setAside` then shows at once, and not only under load.
   */
  nextSync(): bigint {
    if (this.#wentBack) throw this.#wentBack;
    const id = this.#aside[this.#asideTaken];
    if (id === undefined) {
      throw new TicketdError("invalid", `no ID of "${this.#source.name}" is set aside: first await setAside(count)`);
    }
    this.#asideTaken++;
    return id;
  }

  #open({ first, step, size }: Block): void {
    this.#spare = undefined;
    [this.#next, this.#step, this.#size, this.#drawn] = [first, step, size, 0];
    this.#openedAt = performance.now();
    this.#fetchAt = size > 1 ? Math.floor(size / 2) : -1; // if IDs are scarce, hold none in advance
  }

  async #fetchBlock(): Promise<void> {
    // The half of a block that is left when the next is asked for is the reserve.
    const reserveMs = this.#reserveMs ?? DEFAULT_RESERVE_MS;
    const growth = Math.min(MAX_GROWTH, (2 * reserveMs) / (performance.now() - this.#openedAt));
    try {
      this.#spare = await this.#source.take(Math.max(MIN_BLOCK, Math.floor(this.#drawn * growth)));
    } catch (error) {
      this.#fetchAt = this.#drawn + Math.floor(this.#size / RETRIES_PER_BLOCK);
      if (hasCode(error, "went_back")) {
        this.#wentBack = error;
        this.#size = this.#drawn; // the cluster may be granting the IDs in stock a second time
      }
      throw error;
    } finally {
      this.#fetch = undefined;
    }
  }

  #wait(fetch: Promise<void>, signal: AbortSignal | undefined): Promise<void> {
    if (!signal) return fetch;
    return new Promise((resolve, reject) => {
      const giveUp = (): void => {
        const message = `cluster unavailable: no block of "${this.#source.name}" came in time`;
        reject(new TicketdError("unavailable", message, { cause: signal.reason }));
      };
      if (signal.aborted) giveUp();
      signal.addEventListener("abort", giveUp);
      void fetch.then(resolve, reject).finally(() => {
        signal.removeEventListener("abort", giveUp);
      });
    });
  }
}
