/** Why a call failed. A later server may add codes. */
export type ErrorCode =
  /** No node served the call in time, and nothing changed. */
  | "unavailable"
  /** No answer came in time, and the call may have been applied. Repeat it with the same key. */
  | "outcome_unknown"
  /** A counter was granted a block that is not above its last, so its IDs may be duplicates. */
  | "went_back"
  /** The client is closed or, with the status 409, the partition is. */
  | "closed"
  /** Something other than ticketd answered. */
  | ""
  // The cluster's refusals.
  | "invalid"
  | "unauthorized"
  | "forbidden"
  | "not_found"
  | "retired"
  | "conflict"
  | "outdated"
  | "exhausted"
  | "alias_taken"
  | "frozen"
  | "no_free_worker"
  | "limit_reached"
  | "upgrade_pending"
  | "too_large"
  | "key_mismatch"
  | "over_budget";

/** The error of every call that fails. */
export class TicketdError extends Error {
  override readonly name = "TicketdError";
  readonly code: ErrorCode;
  /** The HTTP status, if a node refused the call. */
  readonly status: number | undefined;

  constructor(code: ErrorCode, message: string, options: { status?: number; cause?: unknown } = {}) {
    super(message, options);
    this.code = code;
    this.status = options.status;
  }
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is TicketdError {
  return error instanceof TicketdError && codes.includes(error.code);
}

/** Reads a reply that is not a success. A proxy or the wrong server may have sent it. */
export function refusal(status: number, body: string): TicketdError {
  try {
    const { code, detail } = JSON.parse(body) as { code?: ErrorCode; detail?: string };
    if (code && detail) return new TicketdError(code, `${detail} (${code})`, { status });
  } catch {
    // It is not a problem document.
  }
  const start = JSON.stringify(body.trim().slice(0, 120));
  return new TicketdError("", `HTTP ${status}, not from ticketd's API: ${start}`, { status });
}
