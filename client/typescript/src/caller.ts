import { readFileSync } from "node:fs";

import { Call } from "./call.js";
import { refusal, TicketdError } from "./errors.js";
import { Node, type Message } from "./node.js";

const DEFAULT_TIMEOUT_MS = 15_000;
/** The longest that a timer of Node.js can wait. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;
const CONTROL = /\p{Cc}/u;
const HALF_A_CHARACTER = /\p{Surrogate}/u;

export interface ClientOptions {
  token?: string;
  /** Sets up TLS. An address with no scheme then means https. Each field is PEM text, not a file's name. */
  tls?: {
    /** Certificates to trust instead of the system's. */
    ca?: string | Uint8Array;
    /** For a proxy that asks for the client's certificate. */
    cert?: string | Uint8Array;
    key?: string | Uint8Array;
  };
  /** Bounds each call, retries included. The default is 15 seconds. */
  timeoutMs?: number;
}

export interface Request {
  method: "GET" | "POST" | "PUT";
  /** Under /v1. */
  path: string[];
  query?: Record<string, string>;
  body?: object;
  key?: string | undefined;
  /** It is quicker to ask the leader than a follower. */
  forLeader?: boolean;
}

/** What a client sends its requests through: a `Caller`, or a fake. */
export interface Transport {
  /** Returns the body of a successful answer. */
  send(request: Request): Promise<string>;
  close(): void;
}

/** Returns a caller of the nodes in TICKETD_ADDR. TICKETD_TOKEN and TICKETD_CA_CERT fill in what `options` lacks. */
export function callerFromEnvironment(options: ClientOptions): Caller {
  const { TICKETD_ADDR = "", TICKETD_TOKEN, TICKETD_CA_CERT } = process.env;
  const token = options.token ?? TICKETD_TOKEN;
  const tls = options.tls ?? (TICKETD_CA_CERT ? { ca: readFileSync(TICKETD_CA_CERT) } : undefined);
  return new Caller(TICKETD_ADDR, { ...options, token, tls });
}

/** Knows a cluster's nodes, and which to ask first. */
export class Caller implements Transport {
  readonly #nodes: Node[];
  readonly #token: string;
  readonly #timeoutMs: number;
  readonly #calls = new Set<Call>();
  /** For each node, the term in which it is not worth trying as the leader. */
  readonly #notLeading = new Map<Node, string | undefined>();
  #preferred: Node;
  #closed = false;

  constructor(addresses: string | readonly string[], { token, tls, timeoutMs = DEFAULT_TIMEOUT_MS }: ClientOptions) {
    const pem = (text?: string | Uint8Array): Buffer | undefined => (text ? Buffer.from(text) : undefined);
    const secure = tls && { ca: pem(tls.ca), cert: pem(tls.cert), key: pem(tls.key) };
    if (secure?.ca?.includes("-----BEGIN") === false) {
      throw new TypeError("tls.ca holds no PEM certificate: give the file's contents, not its name");
    }
    this.#nodes = ([addresses].flat().join().match(/[^\s,]+/g) ?? []).map((address) => new Node(address, secure));
    if (!this.#nodes[0]) {
      throw new TypeError("no address given: name the nodes, such as 127.0.0.1:7400, or set TICKETD_ADDR");
    }
    this.#preferred = this.#nodes[0];
    this.#token = token?.trim() ?? "";
    if (CONTROL.test(this.#token)) throw new TypeError("the token contains a line break or another control character");
    if (!(timeoutMs > 0 && timeoutMs <= MAX_TIMEOUT_MS)) {
      throw new RangeError(`timeoutMs must be above 0 and at most ${MAX_TIMEOUT_MS}, not ${timeoutMs}`);
    }
    this.#timeoutMs = timeoutMs;
  }

  /** Returns the body of a node's successful answer. */
  async send(request: Request): Promise<string> {
    if (this.#closed) throw new TicketdError("closed", "the client is closed");
    const message = this.#message(request);
    const preferred = this.#preferred;
    const first = this.#nodes.indexOf(request.forLeader ? this.#likelyLeader() : preferred);
    const call = new Call([...this.#nodes.slice(first), ...this.#nodes.slice(0, first)], message);
    this.#calls.add(call);
    const { node, response } = await call.run(this.#timeoutMs).finally(() => this.#calls.delete(call));
    // An answer from the preferred node is no news, and must not undo what another call has found.
    if (node !== preferred) this.#preferred = node;
    if (response.status >= 300) throw refusal(response.status, response.body);
    if (request.forLeader) this.#notLeading.set(node, response.forwardedTerm);
    return response.body;
  }

  close(): void {
    this.#closed = true;
    for (const call of this.#calls) call.interrupt();
    for (const node of this.#nodes) node.agent.destroy();
  }

  /** Looks further if a follower is preferred. Each node gets one such try in a term, so a hung one costs little. */
  #likelyLeader(): Node {
    const term = this.#notLeading.get(this.#preferred);
    const untried = term && this.#nodes.find((node) => this.#notLeading.get(node) !== term);
    if (!untried) return this.#preferred;
    this.#notLeading.set(untried, term);
    return untried;
  }

  #message({ method, path, query, body, key }: Request): Message {
    if (!path.every(Boolean)) throw new TicketdError("invalid", "a name or value is empty");
    // With its dots escaped, no name can reach another route.
    const segments = path.map((text) => (/^\.\.?$/.test(text) ? "%2E".repeat(text.length) : encodeURIComponent(text)));
    const target = `/v1/${segments.join("/")}${query ? `?${new URLSearchParams(query).toString()}` : ""}`;
    const headers: Record<string, string> = {};
    if (body) headers["Content-Type"] = "application/json";
    if (this.#token) headers.Authorization = `Bearer ${asUtf8(this.#token)}`;
    if (method === "PUT") headers["Ticketd-Revision"] = "0"; // so it only creates, and a late copy undoes nothing
    if (key !== undefined) {
      // HTTP would trim the spaces, and so make two keys one.
      if (!key || CONTROL.test(key) || /^ | $/.test(key)) {
        const rule = "an idempotency key cannot be empty, hold control characters, nor start or end with a space";
        throw new TicketdError("invalid", rule);
      }
      // So would UTF-8, which has one stand-in for all halves of characters.
      if (HALF_A_CHARACTER.test(key)) {
        throw new TicketdError("invalid", "the idempotency key holds half a character, as when text is cut short");
      }
      headers["Idempotency-Key"] = asUtf8(key);
    }
    return { method, target, headers, body: body && Buffer.from(JSON.stringify(body, exactly)) };
  }
}

/** Node.js sends each character of a header as one byte. The other clients send UTF-8, and keys must agree. */
function asUtf8(text: string): string {
  return Buffer.from(text).toString("latin1");
}

/** Writes a bigint as a decimal string, and refuses a number that may have been rounded. */
export function exactly(field: string, value: unknown): unknown {
  if (typeof value === "number" && !Number.isSafeInteger(value)) {
    throw new TicketdError("invalid", `${field} must be a whole number, and past 2^53 a bigint; it is ${value}`);
  }
  return typeof value === "bigint" ? value.toString() : value;
}
