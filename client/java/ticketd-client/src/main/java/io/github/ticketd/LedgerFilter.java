package io.github.ticketd;

import java.time.Instant;

/** Selects rows of a ledger, as in {@code LedgerFilter.all().withPartition("2026")}. A field that is null selects all. */
public record LedgerFilter(String partition, String key, Long id, String prefix, Instant since, Instant until) {
    /** Selects every row. */
    public static LedgerFilter all() {
        return new LedgerFilter(null, null, null, null, null, null);
    }

    /** Keeps the rows of one partition. */
    public LedgerFilter withPartition(String partition) {
        return new LedgerFilter(partition, key, id, prefix, since, until);
    }

    /** Keeps the rows that were granted with this idempotency key. */
    public LedgerFilter withKey(String key) {
        return new LedgerFilter(partition, key, id, prefix, since, until);
    }

    /** Keeps the rows that hold this ID. */
    public LedgerFilter withId(long id) {
        return new LedgerFilter(partition, key, id, prefix, since, until);
    }

    /** Keeps the partitions with this prefix, up to a separator: {@code acme} reaches {@code acme:2026}, but not {@code acme2}. */
    public LedgerFilter withPrefix(String prefix) {
        return new LedgerFilter(partition, key, id, prefix, since, until);
    }

    /** Keeps the rows from this time on. */
    public LedgerFilter withSince(Instant since) {
        return new LedgerFilter(partition, key, id, prefix, since, until);
    }

    /** Keeps the rows before this time. */
    public LedgerFilter withUntil(Instant until) {
        return new LedgerFilter(partition, key, id, prefix, since, until);
    }
}
