package io.github.ticketd;

import java.util.concurrent.TimeUnit;

/** Takes one sequence's blocks, each above the last. One thread at a time may use it. */
final class BlockSource {
    /** A block is at most this fraction of what is left, so that restarts cannot eat a small sequence. */
    private static final int SPARE_SHARE = 1000;
    /** How long it takes to notice a raised max or max_block. */
    private static final long LIMITS_LIFE_NANOS = TimeUnit.MINUTES.toNanos(1);

    private final Client client;
    private final String name;
    private boolean seen; // whether the sequence has been found to exist
    private Sequence limits; // null if they must be read
    private long limitsRead;
    private long left;
    private long last = -1; // the highest ID granted so far

    BlockSource(Client client, String name) {
        this.client = client;
        this.name = name;
    }

    /** Returns a block of so many IDs, or fewer if the sequence cannot spare them. If create is null, the sequence must exist. */
    Block take(long want, SequenceConfig create) {
        Block block;
        try {
            block = takeAtMost(want, create);
        } catch (TicketdException.OutcomeUnknown e) {
            // What may have been granted is burned, so for the counter's callers nothing changed.
            throw new TicketdException.Unavailable("cluster unavailable: " + e.getMessage());
        }
        if (block.first() <= last) {
            throw new TicketdException.WentBack("the sequence " + name + " went back: a block from " + block.first()
                    + " came after one up to " + last + "; check that every address is of one cluster, "
                    + "and that its data was not rolled back");
        }
        last = block.last();
        left = Math.max(0, limits.max() - last) / block.step();
        return block;
    }

    private Block takeAtMost(long want, SequenceConfig create) {
        long most = want;
        while (true) {
            readLimits(create);
            long size = Math.max(1, Math.min(most, Math.min(limits.maxBlock(), left / SPARE_SHARE)));
            try {
                return client.block(name, size);
            } catch (TicketdException.Exhausted | TicketdException.Invalid | TicketdException.OverBudget e) {
                // Others took what was left, max_block was lowered, or the token's budget has less.
                if (size == 1) {
                    throw e;
                }
                most = size / 2;
                limits = null;
            }
        }
    }

    private void readLimits(SequenceConfig create) {
        if (limits != null && System.nanoTime() - limitsRead < LIMITS_LIFE_NANOS) {
            return;
        }
        // If a sequence that was seen goes missing, the cluster has lost its data, and a new one would repeat its IDs.
        limits = create == null || seen ? client.sequence(name) : client.ensureSequence(name, create);
        seen = true;
        left = limits.remaining();
        limitsRead = System.nanoTime();
    }
}
