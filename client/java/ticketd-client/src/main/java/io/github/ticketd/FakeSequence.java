package io.github.ticketd;

import static io.github.ticketd.FakeCluster.require;

import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A sequence of a {@link FakeCluster}, whose lock guards it. Where there are no partitions, the partition is null. */
final class FakeSequence {
    private static final long DEFAULT_MAX_BLOCK = 10_000_000;
    private static final long DEFAULT_SIZE = 1000;
    private static final Pattern FORMAT_FIELD = Pattern.compile("\\{(?:partition|id(?::([0-9]{1,2}))?)}");

    private final String name;
    private final Fields definition;
    private final long start;
    private final long step;
    private final long max;
    private final long maxBlock;
    private final String format;
    private final Map<String, Long> issued = new HashMap<>(); // how many IDs, by partition
    private final Map<List<String>, Grant> grants = new LinkedHashMap<>(); // by partition and key

    /** A block that was granted with a key. */
    private record Grant(String partition, String key, Block block, Instant time) {
        boolean passes(Fields filter) {
            return (!filter.has("partition") || filter.text("partition").equals(partition))
                    && (!filter.has("prefix") || isUnder(filter.text("prefix")))
                    && (!filter.has("key") || filter.text("key").equals(key))
                    && (!filter.has("id") || block.first() <= filter.integer("id") && filter.integer("id") <= block.last())
                    && !(filter.values().get("since") instanceof Instant since && time.isBefore(since))
                    && !(filter.values().get("until") instanceof Instant until && !time.isBefore(until));
        }

        /** A prefix counts only up to a separator, so that 2026-1 does not reach 2026-10. */
        boolean isUnder(String prefix) {
            if (partition == null || !partition.startsWith(prefix)) {
                return false;
            }
            int end = prefix.length();
            return end == 0 || end == partition.length() || isSeparator(partition.charAt(end - 1)) || isSeparator(partition.charAt(end));
        }

        private static boolean isSeparator(char c) {
            return c < 128 && !Character.isLetterOrDigit(c);
        }

        Map<?, ?> row() {
            return Fields.of("partition", partition, "first", block.first(), "last", block.last(), "key", key, "time", time.toString(),
                    "first_formatted", block.firstFormatted(), "last_formatted", block.lastFormatted()).values();
        }
    }

    FakeSequence(String name, Fields definition) {
        this.name = name;
        this.definition = definition;
        start = definition.integer("start", 1);
        step = definition.integer("step", 1);
        max = definition.integer("max", Long.MAX_VALUE);
        maxBlock = definition.integer("max_block", DEFAULT_MAX_BLOCK);
        format = definition.textOrNull("format");
        require(start >= 0 && step >= 1 && max >= start && maxBlock >= 1, "start, step, max or max_block is out of range");
        if (format != null && FORMAT_FIELD.matcher(format).replaceAll("").contains("{") || definition.integer("hidden_parts", 0) > 0) {
            throw FakeCluster.unsupported("check digits or hidden parts");
        }
    }

    Fields describe() {
        long furthest = issued.values().stream().max(Long::compare).orElse(0L);
        return Fields.of("name", name, "start", start, "step", step, "max", max, "max_block", maxBlock, "format", format,
                "partitioned", definition.flag("partitioned"), "ledger", definition.flag("ledger"),
                "redis_prefix", definition.textOrNull("redis_prefix"), "remaining", Long.toUnsignedString(lastIndex() - furthest + 1));
    }

    Fields block(Fields request, String key) {
        String partition = request.textOrNull("partition");
        long size = request.integer("size", partition != null || definition.flag("ledger") ? 1 : Math.min(DEFAULT_SIZE, maxBlock));
        require(size >= 1 && size <= maxBlock, "size must be from 1 to " + maxBlock);
        List<String> event = Arrays.asList(partition, key);
        Block block = grants.containsKey(event) ? grants.get(event).block() : take(partition, size, key);
        if (block.size() != size) {
            throw TicketdException.of("key_mismatch", 422, "this key was used with another size");
        }
        if (key != null) {
            grants.putIfAbsent(event, new Grant(partition, key, block, Instant.now().truncatedTo(ChronoUnit.MILLIS)));
        }
        return Fields.of("first", block.first(), "last", block.last(), "step", step, "size", size,
                "first_formatted", block.firstFormatted(), "last_formatted", block.lastFormatted());
    }

    Fields ids(int count) {
        Block block = take(null, count, null);
        List<String> formatted = format == null ? null : block.ids().mapToObj(id -> formatted(null, id)).toList();
        return Fields.of("ids", block.ids().mapToObj(String::valueOf).toList(), "formatted", formatted);
    }

    /** Lists the grants on one page. It has no rows of skipped IDs. */
    Fields ledger(Fields filter) {
        require(definition.flag("ledger"), name + " keeps no ledger");
        return Fields.of("grants", grants.values().stream()
                .filter(grant -> grant.passes(filter))
                .sorted(Comparator.comparing(grant -> String.valueOf(grant.partition())))
                .map(Grant::row)
                .toList());
    }

    private Block take(String partition, long size, String key) {
        require(definition.flag("partitioned") == (partition != null), "a partitioned sequence needs a partition, and no other takes one");
        require(!definition.flag("ledger") || key != null && !key.startsWith(Client.MADE_UP_KEY), "a ledger needs a key of your own");
        long index = issued.getOrDefault(partition, 0L);
        if (size - 1 > lastIndex() - index) {
            throw TicketdException.of("exhausted", 409, name + " has too few IDs left");
        }
        issued.put(partition, index + size);
        long first = start + index * step;
        long last = first + (size - 1) * step;
        return new Block(first, last, step, size, formatted(partition, first), formatted(partition, last));
    }

    private long lastIndex() {
        return (max - start) / step;
    }

    private String formatted(String partition, long id) {
        if (format == null) {
            return null;
        }
        String digits = String.valueOf(id);
        return FORMAT_FIELD.matcher(format).replaceAll(field -> {
            if (field.group().equals("{partition}")) {
                return Matcher.quoteReplacement(String.valueOf(partition));
            }
            int width = field.group(1) == null ? 0 : Integer.parseInt(field.group(1));
            return "0".repeat(Math.max(0, width - digits.length())) + digits;
        });
    }
}
