/** A client for ticketd, the ID service that never issues an ID twice. Every ID is a `bigint`. */
export { Client } from "./client.js";
export type { ClientOptions } from "./caller.js";
export type { Counter, CounterOptions, NextOptions } from "./counter.js";
export { TicketdError, type ErrorCode } from "./errors.js";
export { toNumber } from "./number.js";
export type {
  Block,
  BlockRequest,
  CodeStatus,
  FormattedId,
  LedgerFilter,
  LedgerRow,
  ParsedId,
  Sequence,
  SequenceConfig,
} from "./values.js";
