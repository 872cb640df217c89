import { refused } from "./api.js";

/** A request that has waited this long makes its feed's data stale. */
const OVERDUE_MS = 2500;

/** Sends "change" whenever a feed has news. */
export const feeds = new EventTarget();

/**
 * A Feed keeps one kind of data up to date. It should send one request at a time: a browser
 * opens six connections to a node, and requests that wait for a leader must leave one free.
 * @template T
 */
export class Feed {
  /** @type {T | undefined} the last that was loaded */
  value;
  loadedMS = 0;
  /** @type {Error | undefined} of the last attempt */
  error;

  #load;
  #everyMS;
  #askedMS = Infinity;
  #running = new AbortController();

  /** @param {(signal: AbortSignal) => Promise<T>} load @param {number} everyMS */
  constructor(load, everyMS) {
    this.#load = load;
    this.#everyMS = everyMS;
  }

  get forbidden() {
    return refused(this.error, 403);
  }

  get stale() {
    return this.error !== undefined || Date.now() - this.#askedMS > OVERDUE_MS;
  }

  /** Loads now, in place of any request under way, and then again and again, in a hidden tab too. */
  async start() {
    this.#running.abort();
    const { signal } = (this.#running = new AbortController());
    while (!signal.aborted && !this.forbidden) { // a token's role never changes
      await this.#refresh(signal);
      await new Promise((resolve) => setTimeout(resolve, this.#everyMS));
    }
  }

  /** Stops, and forgets all that was loaded. */
  clear() {
    this.#running.abort();
    this.value = this.error = undefined;
    this.#askedMS = Infinity;
  }

  /** @param {AbortSignal} signal */
  async #refresh(signal) {
    this.#askedMS = Math.min(this.#askedMS, Date.now());
    const [result] = await Promise.allSettled([this.#load(signal)]);
    if (signal.aborted) return;
    this.#askedMS = Infinity;
    if (result.status === "fulfilled") [this.value, this.loadedMS, this.error] = [result.value, Date.now(), undefined];
    else this.error = result.reason;
    feeds.dispatchEvent(new Event("change"));
  }
}
