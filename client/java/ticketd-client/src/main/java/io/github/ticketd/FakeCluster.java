package io.github.ticketd;

import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * A cluster in memory, for an application's unit tests. Its clients are real ones that use no network and start no thread, so a
 * test gets the same values in every run, except for snowflakes.
 *
 * <pre>{@code
 * FakeCluster cluster = new FakeCluster().withSequence("orders");
 * Shop shop = new Shop(cluster.client());
 * }</pre>
 *
 * <p>As in a real cluster, a generator that was not created is not found. Sequences have their limits, partitions, idempotency keys,
 * ledgers and formats, but no check digits, hidden parts or {@code parse}: those throw UnsupportedOperationException. Codes count up
 * from {@code c000001}, and any alias is its own canonical form. Test the rest against {@code ticketd dev --nodes 1}.
 */
public final class FakeCluster {
    private static final int MAX_COUNT = 10_000;
    private static final long SNOWFLAKE_EPOCH = Instant.parse("2025-01-01T00:00:00Z").toEpochMilli();
    private static final int SNOWFLAKE_TIME_SHIFT = 22;

    private final ReentrantLock lock = new ReentrantLock();
    private final Map<String, FakeSequence> sequences = new HashMap<>();
    private final Map<String, CodeSpace> codeSpaces = new HashMap<>();
    private final Map<String, Long> lastSnowflakes = new HashMap<>();
    private volatile boolean available = true;

    /** Makes a cluster with no generators. */
    public FakeCluster() {}

    /** Creates a sequence with the default definition. {@link Client#ensureSequence} creates any other. */
    public FakeCluster withSequence(String name) {
        client().ensureSequence(name, SequenceConfig.defaults());
        return this;
    }

    /** Creates a code space. */
    public FakeCluster withCodeSpace(String name) {
        locked(() -> codeSpaces.putIfAbsent(name, new CodeSpace()));
        return this;
    }

    /** Creates a snowflake, whose IDs have the default layout and the present time. */
    public FakeCluster withSnowflake(String name) {
        locked(() -> lastSnowflakes.putIfAbsent(name, 0L));
        return this;
    }

    /** Begins or ends an outage, in which calls throw {@link TicketdException.Unavailable} at once. Counters use what they hold. */
    public void setAvailable(boolean available) {
        this.available = available;
    }

    /** Returns a new client of this cluster. */
    public Client client() {
        return new Client(new Cluster() {
            private volatile boolean closed;

            @Override
            public String send(Request request) {
                if (closed) {
                    throw new TicketdException.ClientClosed();
                }
                if (!available) {
                    throw new TicketdException.Unavailable("cluster unavailable: the fake cluster is in an outage");
                }
                return Json.write(locked(() -> answer(request)).values());
            }

            @Override
            public void runInBackground(Runnable fetch) {
                fetch.run();
            }

            @Override
            public void close() {
                closed = true;
            }
        });
    }

    private Fields answer(Request request) {
        List<String> path = request.path();
        if (path.size() < 3) { // checkReady, which reads neither reply
            return Fields.of();
        }
        String name = path.get(2);
        String route = request.method() + " " + path.get(1) + (path.size() > 3 ? " " + path.get(3) : "");
        Fields parameters = request.parameters();
        return switch (route) {
            case "PUT sequences" -> sequences.computeIfAbsent(name, key -> new FakeSequence(name, parameters)).describe();
            case "GET sequences" -> find(sequences, name).describe();
            case "POST sequences blocks" -> find(sequences, name).block(parameters, request.key());
            case "POST sequences ids" -> find(sequences, name).ids(count(parameters));
            case "GET sequences ledger" -> find(sequences, name).ledger(parameters);
            case "POST codespaces codes" -> find(codeSpaces, name).draw(count(parameters));
            case "POST codespaces aliases" -> find(codeSpaces, name).claim(parameters.text("alias"), request.key());
            case "GET codespaces codes" -> find(codeSpaces, name).lookUp(path.get(4));
            case "POST snowflakes ids" -> snowflakes(name, count(parameters));
            default -> throw unsupported(path.get(path.size() - 1));
        };
    }

    private Fields snowflakes(String name, int count) {
        long first = Math.max(find(lastSnowflakes, name) + 1, (System.currentTimeMillis() - SNOWFLAKE_EPOCH) << SNOWFLAKE_TIME_SHIFT);
        lastSnowflakes.put(name, first + count - 1);
        return Fields.of("ids", Stream.iterate(first, id -> id + 1).limit(count).map(String::valueOf).toList());
    }

    private <T> T locked(Supplier<T> action) {
        lock.lock();
        try {
            return action.get();
        } finally {
            lock.unlock();
        }
    }

    private static <T> T find(Map<String, T> generators, String name) {
        if (!generators.containsKey(name)) {
            throw TicketdException.of("not_found", 404, "the fake cluster has no generator " + name + " of this kind; create it first");
        }
        return generators.get(name);
    }

    private static int count(Fields parameters) {
        require(parameters.integer("count") >= 1 && parameters.integer("count") <= MAX_COUNT, "count must be from 1 to " + MAX_COUNT);
        return (int) parameters.integer("count");
    }

    static void require(boolean condition, String detail) {
        if (!condition) {
            throw TicketdException.of("invalid", 400, detail);
        }
    }

    static UnsupportedOperationException unsupported(String what) {
        return new UnsupportedOperationException("the fake cluster has no " + what + "; test that against `ticketd dev --nodes 1`");
    }

    /** The codes and aliases that are used. */
    private static final class CodeSpace {
        private final Map<String, String> keysByCode = new HashMap<>(); // a drawn code has an empty key
        private final Map<String, String> aliasesByKey = new HashMap<>();
        private long drawn;

        Fields draw(int count) {
            List<String> codes = new ArrayList<>();
            while (codes.size() < count) {
                drawn++;
                String code = String.format(Locale.ROOT, "c%06d", drawn);
                if (!keysByCode.containsKey(code)) {
                    keysByCode.put(code, "");
                    codes.add(code);
                }
            }
            return Fields.of("codes", codes);
        }

        Fields claim(String alias, String key) {
            require(!alias.isEmpty(), "the alias is empty");
            if (!aliasesByKey.getOrDefault(key, alias).equals(alias)) {
                throw TicketdException.of("key_mismatch", 422, "this key was used for another alias");
            }
            if (!keysByCode.getOrDefault(alias, key).equals(key)) {
                throw TicketdException.of("alias_taken", 409, alias + " is used");
            }
            keysByCode.put(alias, key);
            aliasesByKey.put(key, alias);
            return Fields.of("canonical", alias);
        }

        Fields lookUp(String code) {
            return Fields.of("code", code, "canonical", code, "used", keysByCode.containsKey(code), "valid", code.matches("c[0-9]{6,}"));
        }
    }
}
