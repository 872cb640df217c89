package io.github.ticketd;

import java.time.Duration;

/**
 * Tunes a {@link Counter}, as in {@code CounterOptions.defaults().withReserve(Duration.ofMinutes(1))}.
 *
 * @param reserve how long it should last without the cluster, at its recent rate. It holds up to three times that, which is burned
 *     when the process ends
 * @param create if not null, it is passed to {@link Client#ensureSequence} before the first block is taken
 */
public record CounterOptions(Duration reserve, SequenceConfig create) {
    /** Refuses a reserve that is not above zero. */
    public CounterOptions {
        if (reserve.isNegative() || reserve.isZero()) {
            throw new IllegalArgumentException("the reserve must be above zero, not " + reserve);
        }
    }

    /** Returns a reserve of two seconds, which outlasts an election, for a sequence that exists. */
    public static CounterOptions defaults() {
        return new CounterOptions(Duration.ofSeconds(2), null);
    }

    /** Sets how long the counter should last without the cluster. */
    public CounterOptions withReserve(Duration reserve) {
        return new CounterOptions(reserve, create);
    }

    /** Has the counter create its sequence at first use, if it is missing. */
    public CounterOptions withCreate(SequenceConfig create) {
        return new CounterOptions(reserve, create);
    }

    /** Returns the longer reserve, and the newer definition. */
    CounterOptions plus(CounterOptions newer) {
        Duration longer = reserve.compareTo(newer.reserve) > 0 ? reserve : newer.reserve;
        return new CounterOptions(longer, newer.create != null ? newer.create : create);
    }
}
