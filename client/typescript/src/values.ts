/** The definition of a sequence. A field that is left out takes the server's default. */
export interface SequenceConfig {
  start?: bigint;
  step?: bigint;
  max?: bigint;
  maxBlock?: number;
  keepKeys?: number;
  headroom?: bigint;
  partitioned?: boolean;
  redisPrefix?: string;
  format?: string;
  ledger?: boolean;
  /** How many of a partition's leading parts, split at ":", the format leaves out. */
  hiddenParts?: number;
}

/** A sequence's definition, and how many IDs it has left. */
export interface Sequence {
  name: string;
  start: bigint;
  step: bigint;
  max: bigint;
  maxBlock: number;
  partitioned: boolean;
  redisPrefix?: string;
  format?: string;
  ledger: boolean;
  hiddenParts: number;
  frozen: boolean;
  retired: boolean;
  remaining: bigint;
}

export interface BlockRequest {
  /** The exact number of IDs. The default is 1,000, or 1 of a partition. */
  size?: number;
  /** Needed by a partitioned sequence, and refused by any other. */
  partition?: string;
  /**
   * An idempotency key: a later call with the same one returns the same block. For a partition
   * with none the client makes one up, so that its own retries leave no gap. A ledger needs yours.
   */
  key?: string;
}

/** The IDs first, first + step, ... last, granted to one caller alone. Iterate to get them. */
export interface Block extends Iterable<bigint> {
  readonly first: bigint;
  readonly last: bigint;
  readonly step: bigint;
  readonly size: number;
  /** Set if the sequence has a format. */
  readonly firstFormatted?: string;
  readonly lastFormatted?: string;
}

/** Selects rows of a ledger. A field that is left out selects all. */
export interface LedgerFilter {
  partition?: string;
  /** The idempotency key of their grant. */
  key?: string;
  /** The rows that hold this ID. */
  id?: bigint;
  /** The partitions under it, such as one tenant's. */
  prefix?: string;
  /** The rows of this time or later. */
  since?: Date;
  /** The rows before this time. */
  until?: Date;
}

/** What became of the IDs from first to last. A row has either `key` or `skipped`. */
export interface LedgerRow {
  partition?: string;
  first: bigint;
  last: bigint;
  firstFormatted?: string;
  lastFormatted?: string;
  /** The idempotency key of their grant. */
  key?: string;
  /** "start", "advance" or "restore". */
  skipped?: string;
  time: Date;
}

/** An ID, and how its sequence's format shows it. */
export interface FormattedId {
  id: bigint;
  formatted: string;
}

/** What a formatted ID stands for. */
export interface ParsedId {
  id: bigint;
  partition?: string;
}

/** The answer to a lookup. */
export interface CodeStatus {
  code: string;
  /** The form to store and compare. */
  canonical: string;
  used: boolean;
  /** Whether the code has the space's form and check character. A cluster at format 1 leaves it out. */
  valid?: boolean;
}
