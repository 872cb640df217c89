import http from "node:http";
import https from "node:https";
import type { Socket } from "node:net";
import { TLSSocket, type ConnectionOptions } from "node:tls";

const DEFAULT_PORT = 7400;
/** Outlasts the 5 s for which a healthy node may hold a request. */
const EXCHANGE_TIMEOUT_MS = 7000;
const MAX_IDLE_MS = 50_000;
const MAX_REPLY_BYTES = 64 << 20;

/** An HTTP request. */
export interface Message {
  method: string;
  target: string;
  headers: Record<string, string>;
  body?: Buffer;
}

export interface Response {
  status: number;
  /** Set by a follower that passed the request to the leader. */
  forwardedTerm: string | undefined;
  body: string;
}

/** One address, with its pool of connections. */
export class Node {
  readonly url: URL;
  readonly agent: http.Agent;

  constructor(address: string, tls: ConnectionOptions | undefined) {
    // Such an address is not echoed, since it may hold a password.
    if (address.includes("@")) throw new TypeError("an address cannot hold a user or password: use a token");
    const text = address.includes("://") ? address : `${tls ? "https" : "http"}://${withHostAndPort(address)}`;
    const url = URL.canParse(text) ? new URL(text) : undefined;
    if (!url || !["http:", "https:"].includes(url.protocol) || url.search || url.hash || url.port === "0") {
      throw new TypeError(`bad address ${JSON.stringify(address)}: write host:port, or an http or https URL`);
    }
    const pool = { keepAlive: true, timeout: MAX_IDLE_MS };
    this.url = url;
    this.agent = url.protocol === "https:" ? new https.Agent({ ...tls, ...pool }) : new http.Agent(pool);
  }
}

function withHostAndPort(address: string): string {
  return address.replace(/^:/, "127.0.0.1:").replace(/^(\[.*\]|[^:/]+)(?=\/|$)/, `$1:${DEFAULT_PORT}`);
}

export class NoAnswer extends Error {
  override message = "no answer in time";
}

/** One request to one node. */
export class Exchange {
  /** Whether any of it may have reached the node. */
  sent = false;
  /** Whether the node would fail again: its certificate is not trusted, or it does not speak TLS. */
  hopeless = false;
  readonly response: Promise<Response>;
  readonly #request: http.ClientRequest;

  constructor({ url, agent }: Node, { method, target, headers, body }: Message) {
    // Given apart from the URL, the path is sent as it is, with no dots resolved.
    const options = { agent, method, headers, path: url.pathname.replace(/\/+$/, "") + target };
    const request = (url.protocol === "https:" ? https : http).request(url, options);
    const timer = setTimeout(() => request.destroy(new NoAnswer()), EXCHANGE_TIMEOUT_MS);
    this.#request = request;
    this.response = new Promise<Response>((resolve, reject) => {
      request.on("socket", (socket) => {
        this.#watch(socket);
      });
      request.on("error", reject);
      request.on("response", (response) => {
        read(response).then(resolve, reject);
      });
      request.end(body);
    }).finally(() => {
      clearTimeout(timer);
    });
  }

  /** Hangs up, so that the node drops the request. */
  abandon(): void {
    this.#request.destroy(new NoAnswer());
  }

  #watch(socket: Socket): void {
    if (this.#request.reusedSocket) {
      this.sent = true;
    } else if (socket instanceof TLSSocket) {
      socket.once("secureConnect", () => (this.sent = true));
      this.#request.prependListener("error", ({ code }: NodeJS.ErrnoException) => {
        this.hopeless = !this.sent && (Boolean(socket.authorizationError) || /^(EPROTO|ERR_SSL_)/.test(code ?? ""));
      });
    } else {
      socket.once("connect", () => (this.sent = true));
    }
  }
}

async function read(response: http.IncomingMessage): Promise<Response> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > MAX_REPLY_BYTES) throw new Error("the reply is too large");
    chunks.push(chunk);
  }
  const forwardedTerm = response.headers["ticketd-forwarded"]?.toString();
  return { status: response.statusCode ?? 0, forwardedTerm, body: Buffer.concat(chunks).toString() };
}
