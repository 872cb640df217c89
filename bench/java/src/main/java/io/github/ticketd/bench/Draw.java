package io.github.ticketd.bench;

import io.github.ticketd.Client;
import io.github.ticketd.TicketdException;
import java.sql.SQLException;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongSupplier;
import me.ahoo.cosid.jdbc.JdbcIdSegmentDistributor;
import me.ahoo.cosid.jdbc.JdbcIdSegmentInitializer;
import me.ahoo.cosid.segment.SegmentChainId;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.Jedis;

/** Takes IDs one after another, for the suite "java": Draw THREADS counter|atomic|incr|cosid ADDRESSES NAME SECONDS. */
public final class Draw {
    /** Calls between looks at the clock. */
    private static final int BATCH = 1000;
    /** The most IDs that a block of ticketd has by default. */
    private static final long COSID_STEP = 10_000_000;

    /** What one thread, or all, got. */
    private record Tally(long first, long last, long calls, long failed, long longestNanos) {
        Tally plus(Tally other) {
            return new Tally(Math.min(first, other.first), Math.max(last, other.last), calls + other.calls, failed + other.failed,
                    Math.max(longestNanos, other.longestNanos));
        }
    }

    private Draw() {}

    public static void main(String[] args) throws SQLException, InterruptedException, ExecutionException {
        int threads = Integer.parseInt(args[0]);
        LongSupplier source = connect(args[1], args[2], args[3]);
        long nanos = (long) (Double.parseDouble(args[4]) * 1e9);
        Tally warmUp = drawTogether(source, threads, nanos / 2); // for the JIT compiler, and for blocks to grow
        long began = System.nanoTime();
        Tally tally = drawTogether(source, threads, nanos);
        double seconds = (System.nanoTime() - began) / 1e9;
        if (tally.calls > tally.last - tally.first + 1) {
            throw new IllegalStateException("some ID came twice");
        }
        System.out.printf(Locale.ROOT, "{\"first\": %d, \"last\": %d, \"rate\": %f, \"failed\": %d, \"longest_ms\": %f}%n",
                warmUp.first, tally.last, tally.calls / seconds, warmUp.failed + tally.failed,
                Math.max(warmUp.longestNanos, tally.longestNanos) / 1e6);
        System.exit(0);
    }

    private static LongSupplier connect(String mode, String addresses, String name) throws SQLException {
        switch (mode) {
            case "counter":
                return Client.connect(addresses).counter(name)::next;
            case "atomic":
                return new AtomicLong(System.currentTimeMillis() << 22)::incrementAndGet; // above the turn before, as the others are
            case "incr":
                Jedis jedis = new Jedis(HostAndPort.from(addresses));
                return () -> jedis.incr(name);
            case "cosid":
                var database = Inserts.pool(addresses);
                JdbcIdSegmentInitializer table = new JdbcIdSegmentInitializer(database);
                table.initCosIdTable();
                table.tryInitIdSegment("bench." + name, 0); // it is there after the first turn
                return new SegmentChainId(new JdbcIdSegmentDistributor("bench", name, COSID_STEP, database))::generate;
            default:
                throw new IllegalArgumentException("there is no mode " + mode);
        }
    }

    private static Tally drawTogether(LongSupplier source, int threads, long nanos) throws InterruptedException, ExecutionException {
        ExecutorService pool = Executors.newFixedThreadPool(threads);
        source.getAsLong(); // so that connecting is not timed
        long end = System.nanoTime() + nanos;
        Callable<Tally> task = () -> draw(source, end);
        List<Future<Tally>> tallies = pool.invokeAll(Collections.nCopies(threads, task));
        pool.shutdown();
        Tally total = tallies.get(0).get();
        for (Future<Tally> tally : tallies.subList(1, threads)) {
            total = total.plus(tally.get());
        }
        return total;
    }

    private static Tally draw(LongSupplier source, long end) {
        long now = System.nanoTime();
        long first = source.getAsLong();
        long last = first;
        long calls = 1;
        long failed = 0;
        long longest = 0;
        while (end - now > 0) {
            try {
                last = drawBatch(source, last);
                calls += BATCH;
            } catch (TicketdException e) {
                System.err.println(e.getMessage());
                failed++;
            }
            long before = now;
            now = System.nanoTime();
            longest = Math.max(longest, now - before);
        }
        return new Tally(first, last, calls, failed, longest);
    }

    /** Returns the last ID. */
    private static long drawBatch(LongSupplier source, long earlier) {
        long last = earlier;
        for (int i = 0; i < BATCH; i++) {
            long id = source.getAsLong();
            if (id <= last) {
                throw new IllegalStateException(id + " came after " + last);
            }
            last = id;
        }
        return last;
    }
}
