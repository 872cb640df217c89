package io.github.ticketd;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.time.Duration;
import java.util.Arrays;
import java.util.Collections;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class CounterTest {
    private static final int DRAWS = 200_000;

    private final FakeCluster cluster = new FakeCluster();
    private final Client client = cluster.client();

    @Test
    void thereIsOneCounterForEachName() {
        Counter first = client.counter("orders");
        assertSame(first, client.counter("orders", CounterOptions.defaults().withCreate(SequenceConfig.defaults().withStart(7))));
        client.counter("orders", CounterOptions.defaults().withReserve(Duration.ofHours(1)));
        assertEquals(7, first.next());
        assertEquals(8, client.counter("orders").next());
        client.dropCounter("orders");
        assertEquals(23, client.counter("orders").next());
    }

    @Test
    void threadsShareACounterWithNoGapOrDuplicate() throws Exception {
        drawTogether(Executors.newCachedThreadPool(), 8);
    }

    @Test
    void soDoVirtualThreads() throws Exception {
        assumeTrue(Runtime.version().feature() >= 21, "this JVM has no virtual threads");
        drawTogether((ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null), 2000);
    }

    @Test
    void aFailedFetchIsTriedAgainBeforeTheBlockRunsOut() {
        cluster.withSequence("orders");
        Counter counter = client.counter("orders");
        counter.next();
        cluster.setAvailable(false);
        LongStream.rangeClosed(2, 10).forEach(id -> assertEquals(id, counter.next()));
        cluster.setAvailable(true);
        LongStream.rangeClosed(11, 13).forEach(id -> assertEquals(id, counter.next()));
        cluster.setAvailable(false);
        LongStream.rangeClosed(14, 32).forEach(id -> assertEquals(id, counter.next()));
    }

    @Test
    void aCallerThatGivesUpLeavesTheFetchForTheNext() {
        cluster.withSequence("orders");
        CompletableFuture<Void> gate = new CompletableFuture<>();
        Counter counter = new Counter("orders", new BlockSource(client, "orders"), gate::thenRun);
        assertThrows(TicketdException.Unavailable.class, () -> counter.next(Duration.ZERO));
        Thread.currentThread().interrupt();
        assertThrows(TicketdException.Unavailable.class, counter::next);
        assertTrue(Thread.interrupted());
        gate.complete(null);
        assertEquals(1, counter.next());
    }

    /** Blocks are small, and are fetched by another thread, so that callers often meet at the end of one. */
    private void drawTogether(ExecutorService threads, int callers) throws Exception {
        client.ensureSequence("orders", SequenceConfig.defaults().withMaxBlock(500));
        Counter counter = new Counter("orders", new BlockSource(client, "orders"), threads);
        Callable<long[]> caller = () -> LongStream.generate(counter::next).limit(DRAWS / callers).toArray();
        LongStream.Builder all = LongStream.builder();
        for (Future<long[]> ids : threads.invokeAll(Collections.nCopies(callers, caller))) {
            assertArrayEquals(Arrays.stream(ids.get()).sorted().toArray(), ids.get());
            Arrays.stream(ids.get()).forEach(all);
        }
        threads.shutdown();
        assertArrayEquals(LongStream.rangeClosed(1, DRAWS).toArray(), all.build().sorted().toArray());
    }
}
