package io.github.ticketd;

import java.time.Instant;

/**
 * What became of the IDs from first to last. A row has either a key or a reason why it was skipped, and the other is null.
 *
 * @param partition null unless the sequence is partitioned
 * @param firstFormatted null unless the sequence has a format, as is lastFormatted
 * @param key the idempotency key of their grant
 * @param skipped {@code start}, {@code advance} or {@code restore}
 */
public record LedgerRow(String partition, long first, long last, String firstFormatted, String lastFormatted, String key,
        String skipped, Instant time) {

    static LedgerRow read(Fields row) {
        return new LedgerRow(row.textOrNull("partition"), row.integer("first"), row.integer("last"), row.textOrNull("first_formatted"),
                row.textOrNull("last_formatted"), row.textOrNull("key"), row.textOrNull("skipped"), Instant.parse(row.text("time")));
    }
}
