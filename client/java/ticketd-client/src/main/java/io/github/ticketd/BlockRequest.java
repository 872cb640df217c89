package io.github.ticketd;

/**
 * What to ask of {@link Client#block(String, BlockRequest)}, as in {@code BlockRequest.ofPartition("customer-7").withKey("order-1234")}.
 *
 * @param size how many IDs; null means 1 of a partition or a ledger, and otherwise 1,000
 * @param partition null unless the sequence is partitioned
 * @param key an idempotency key, or null
 */
public record BlockRequest(Long size, String partition, String key) {
    /** Asks for so many IDs. */
    public static BlockRequest ofSize(long size) {
        return new BlockRequest(size, null, null);
    }

    /** Asks for the next ID of a partition. */
    public static BlockRequest ofPartition(String partition) {
        return new BlockRequest(null, partition, null);
    }

    /** Asks for so many IDs instead. */
    public BlockRequest withSize(long size) {
        return new BlockRequest(size, partition, key);
    }

    /** Names the event that the IDs are for. A later call with the same key returns the same block. */
    public BlockRequest withKey(String key) {
        return new BlockRequest(size, partition, key);
    }
}
