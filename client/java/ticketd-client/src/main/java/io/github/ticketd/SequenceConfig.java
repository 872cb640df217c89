package io.github.ticketd;

import java.util.Map;
import java.util.TreeMap;

/**
 * The definition of a sequence, as in {@code SequenceConfig.defaults().withStart(5000)}. It is immutable.
 * What is not set takes the server's default.
 */
public final class SequenceConfig {
    private final Map<String, Object> parameters;

    private SequenceConfig(Map<String, Object> parameters) {
        this.parameters = parameters;
    }

    /** Returns the definition that sets nothing: 1, 2, 3 and so on. */
    public static SequenceConfig defaults() {
        return new SequenceConfig(Map.of());
    }

    /** Sets the first ID. */
    public SequenceConfig withStart(long start) {
        return with("start", start);
    }

    /** Sets the distance from one ID to the next. */
    public SequenceConfig withStep(long step) {
        return with("step", step);
    }

    /** Sets the last ID. Use {@code Integer.MAX_VALUE} for a 32-bit column. */
    public SequenceConfig withMax(long max) {
        return with("max", max);
    }

    /** Sets the most IDs in one block. */
    public SequenceConfig withMaxBlock(long maxBlock) {
        return with("max_block", maxBlock);
    }

    /** Sets how many idempotency keys are remembered. */
    public SequenceConfig withKeepKeys(long keepKeys) {
        return with("keep_keys", keepKeys);
    }

    /** Sets how many IDs the archive's horizon is kept ahead. */
    public SequenceConfig withHeadroom(long headroom) {
        return with("headroom", headroom);
    }

    /** Counts each partition, such as a customer, on its own. */
    public SequenceConfig withPartitioned(boolean partitioned) {
        return with("partitioned", partitioned);
    }

    /** Lets Redis keys that start with this prefix name partitions. */
    public SequenceConfig withRedisPrefix(String redisPrefix) {
        return with("redis_prefix", redisPrefix);
    }

    /** Sets how people read an ID, such as <code>INV-{id:6}</code>. */
    public SequenceConfig withFormat(String format) {
        return with("format", format);
    }

    /** Leaves so many of a partition's leading parts, split at colons, out of the format. */
    public SequenceConfig withHiddenParts(int hiddenParts) {
        return with("hidden_parts", hiddenParts);
    }

    /** Keeps a row for every grant. Each then needs an idempotency key. */
    public SequenceConfig withLedger(boolean ledger) {
        return with("ledger", ledger);
    }

    /** Returns the parameters under the API's names. */
    Fields parameters() {
        return new Fields(parameters);
    }

    private SequenceConfig with(String name, Object value) {
        Map<String, Object> changed = new TreeMap<>(parameters);
        changed.put(name, value);
        return new SequenceConfig(changed);
    }
}
