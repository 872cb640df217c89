import { refusal, TicketdError } from "./errors.js";
import { Exchange, NoAnswer, type Message, type Node, type Response } from "./node.js";

/** How long a node may be silent before the next is asked too. The first may be waiting out an election. */
const HEDGE_DELAY_MS = 500;
const MIN_BACKOFF_MS = 20;
const MAX_BACKOFF_MS = 500;

/** What settles a request, a grant or a refusal, and who gave it. */
export interface Answer {
  node: Node;
  response: Response;
}

interface NodeState {
  readonly node: Node;
  /** The one under way. */
  exchange?: Exchange;
  hopeless: boolean;
  failures: number;
  retryAt: number;
  error?: Error;
}

/** A request on its way through the nodes. Every request of this package is safe to repeat: at worst it burns IDs. */
export class Call {
  readonly #message: Message;
  /** In the order in which to ask them. */
  #states: NodeState[];
  #maybeApplied = false;
  #answer: Answer | undefined;
  #interrupted = false;
  #wake: (() => void) | undefined;

  constructor(nodes: Node[], message: Message) {
    this.#message = message;
    this.#states = nodes.map((node) => ({ node, hopeless: false, failures: 0, retryAt: 0 }));
  }

  async run(timeoutMs: number): Promise<Answer> {
    const deadline = performance.now() + timeoutMs;
    try {
      while (!this.#answer && performance.now() < deadline && this.#states.some((state) => !state.hopeless)) {
        if (this.#interrupted) throw new TicketdError("closed", "the client is closed");
        await this.#sleep(Math.min(this.#askNext(), deadline - performance.now()));
      }
      if (!this.#answer) throw this.#giveUp();
      return this.#answer;
    } finally {
      for (const { exchange } of this.#states) exchange?.abandon();
    }
  }

  interrupt(): void {
    this.#interrupted = true;
    this.#wake?.();
  }

  /** Asks the next node that is ready, if one is. Returns how long to wait before trying to ask another. */
  #askNext(): number {
    const now = performance.now();
    const free = this.#states.filter((state) => !state.exchange && !state.hopeless);
    const ready = free.find((state) => state.retryAt <= now);
    if (!ready) return Math.min(...free.map((state) => state.retryAt - now));
    this.#states = [...this.#states.filter((state) => state !== ready), ready];
    void this.#attempt(ready, new Exchange(ready.node, this.#message));
    return HEDGE_DELAY_MS;
  }

  async #attempt(state: NodeState, exchange: Exchange): Promise<void> {
    state.exchange = exchange;
    try {
      const response = await exchange.response;
      if (response.status >= 500) throw refusal(response.status, response.body);
      this.#answer ??= { node: state.node, response };
    } catch (error) {
      // Only ticketd's own 503 promises that nothing changed; a proxy's does not.
      const notApplied = error instanceof TicketdError && error.status === 503 && error.code !== "";
      this.#maybeApplied ||= exchange.sent && !notApplied;
      const backoff = Math.min(MAX_BACKOFF_MS, MIN_BACKOFF_MS * 2 ** state.failures++);
      state.retryAt = performance.now() + (backoff * (1 + Math.random())) / 2;
      state.hopeless = exchange.hopeless;
      // A reason that the node gave earlier says more than our own time-out.
      if (!state.error || !(error instanceof NoAnswer)) state.error = error as Error;
    }
    state.exchange = undefined;
    this.#wake?.();
  }

  /** Ends early when an exchange does. */
  #sleep(ms: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, Math.max(1, ms));
      this.#wake = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }

  #giveUp(): TicketdError {
    const failures = this.#states.flatMap(({ node, exchange, error = exchange && new NoAnswer() }) =>
      error ? [{ node, error }] : [],
    );
    // A failure at every address of one name is an error with a code and no message.
    const describe = (error: NodeJS.ErrnoException): string => error.message || String(error.code);
    const reasons = failures.map(({ node, error }) => `${node.url.origin}: ${describe(error)}`).join("; ");
    const cause = new AggregateError(failures.map(({ error }) => error));
    const maybeApplied = this.#maybeApplied || this.#states.some((state) => state.exchange?.sent);
    return maybeApplied && this.#message.method !== "GET"
      ? new TicketdError("outcome_unknown", `outcome unknown: ${reasons}`, { cause })
      : new TicketdError("unavailable", `cluster unavailable: ${reasons}`, { cause });
  }
}
