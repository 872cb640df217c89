package io.github.ticketd;

import java.util.stream.LongStream;

/**
 * The IDs first, first + step, and so on up to last, granted to one caller alone.
 *
 * @param firstFormatted null unless the sequence has a format, as is lastFormatted
 */
public record Block(long first, long last, long step, long size, String firstFormatted, String lastFormatted) {
    /** Refuses numbers that do not fit together, so that no IDs are made up from a wrong reply. */
    public Block {
        if (first < 0 || last < first || step < 1 || (last - first) % step != 0 || (last - first) / step != size - 1 || size < 1) {
            throw new IllegalArgumentException(size + " steps of " + step + " do not lead from " + first + " to " + last);
        }
    }

    /** Returns all its IDs, in order. */
    public LongStream ids() {
        return LongStream.range(0, size).map(index -> first + index * step);
    }

    static Block read(Fields reply) {
        return new Block(reply.integer("first"), reply.integer("last"), reply.integer("step"), reply.integer("size"),
                reply.textOrNull("first_formatted"), reply.textOrNull("last_formatted"));
    }
}
