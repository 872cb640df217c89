package io.github.ticketd;

import java.util.Objects;

/**
 * A sequence's definition, and how many IDs it has left.
 *
 * @param redisPrefix null if it has none
 * @param format null if it has none
 */
public record Sequence(String name, long start, long step, long max, long maxBlock, boolean partitioned, String redisPrefix,
        String format, long hiddenParts, boolean ledger, boolean frozen, boolean retired, long remaining) {

    static Sequence read(Fields reply) {
        return new Sequence(reply.text("name"), reply.integer("start"), reply.integer("step"), reply.integer("max"),
                reply.integer("max_block"), reply.flag("partitioned"), reply.textOrNull("redis_prefix"), reply.textOrNull("format"),
                reply.integer("hidden_parts", 0), reply.flag("ledger"), reply.flag("frozen"), reply.flag("retired"),
                reply.count("remaining"));
    }

    /** Throws if a definition sets something that never changes to another value. */
    void checkFits(SequenceConfig config) {
        checkSame(config, "start", start);
        checkSame(config, "step", step);
        checkSame(config, "partitioned", partitioned);
        checkSame(config, "redis_prefix", redisPrefix);
        checkSame(config, "format", format);
        // With a format, to leave hidden_parts out means 0, since any other number gives other texts.
        boolean hidesNone = config.parameters().has("format") && !config.parameters().has("hidden_parts");
        checkSame(hidesNone ? config.withHiddenParts(0) : config, "hidden_parts", hiddenParts);
        checkSame(config, "ledger", ledger);
    }

    private void checkSame(SequenceConfig config, String parameter, Object found) {
        Object wanted = config.parameters().values().get(parameter);
        if (wanted != null && !wanted.toString().equals(Objects.toString(found, ""))) {
            throw TicketdException.of("conflict", 0, name + " exists with " + parameter + " " + found + ", not " + wanted);
        }
    }
}
