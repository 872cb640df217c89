// Calls the node that served the page.

const TIMEOUT_MS = 7000; // a node may take five seconds to wait out an election

/** An error that the node has sent. Any other means that it did not answer. */
export class Refusal extends Error {
  /** @param {number} status @param {{code: string, detail: string}} problem */
  constructor(status, { code, detail }) {
    super(detail);
    this.status = status;
    this.code = code;
  }
}

/** @param {Error | undefined} error @param {number} status @returns {error is Refusal} */
export const refused = (error, status) => error instanceof Refusal && error.status === status;

/** @param {Error} error */
export const reason = (error) => (error instanceof Refusal ? error.message : "this node does not answer");

/** How far the node's clock was ahead of the browser's at its last reply. */
let aheadMS = 0;

/** Turns a time of the node's into the browser's, whose clock may be wrong. @param {string} time */
export const onBrowsersClock = (time) => Date.parse(time) - aheadMS;

export const token = () => sessionStorage.getItem("token") ?? "";

/** @param {string} value */
export const setToken = (value) => sessionStorage.setItem("token", value);

/** @template T @param {string} path below /v1 @param {AbortSignal} signal @returns {Promise<T>} */
export async function get(path, signal) {
  const response = await fetch(`v1/${path}`, {
    headers: token() ? { Authorization: `Bearer ${token()}` } : {},
    cache: "no-store",
    signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]),
  });
  const sentMS = Date.parse(response.headers.get("Date") ?? "");
  if (sentMS) aheadMS = sentMS + 500 - Date.now(); // the header has whole seconds
  const body = await response.json();
  if (!response.ok) throw new Refusal(response.status, body);
  return body;
}
