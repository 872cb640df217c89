package io.github.ticketd;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Hands out a sequence's IDs from memory, in rising order. Get one from {@link Client#counter(String)}.
 *
 * <p>It asks for the next block in the background when half of this one is gone, so a steady caller never waits for the network.
 * It is safe for any number of threads, virtual ones too. What it holds when the process ends is burned.
 */
public final class Counter {
    private static final int MIN_BLOCK = 16;
    /** A block is at most this many times the IDs drawn from the one before, so that a burst is not taken for a lasting rate. */
    private static final int MAX_GROWTH = 16;
    /** A failed fetch is tried again once this fraction more of the block is gone. */
    private static final int RETRIES_PER_BLOCK = 16;
    private static final System.Logger LOG = System.getLogger("io.github.ticketd");

    private final String name;
    private final BlockSource source; // used by one fetch at a time
    private final Executor background;
    private volatile Stock current = new Stock(0, 0, 0);

    private final ReentrantLock lock = new ReentrantLock(); // guards the rest, and changes of current
    private CompletableFuture<Void> fetch; // the one under way
    private CounterOptions options; // null until some are given
    private Block spare;
    private String wentBack; // why the counter has stopped for good

    /** A block that is being handed out. */
    private static final class Stock {
        private static final VarHandle CELLS = MethodHandles.arrayElementVarHandle(long[].class);
        private static final int MIDDLE = 16;

        private final long first;
        private final long step;
        private final long size;
        private final long opened = System.nanoTime();
        /** The middle cell counts the draws. The others keep all else off the cache line that threads fight over. */
        private final long[] cells = new long[2 * MIDDLE];
        /** Whoever draws this index or a later one has more to do: to start a fetch, or to open the next block. */
        private volatile long watchFrom;

        Stock(long first, long step, long size) {
            this.first = first;
            this.step = step;
            this.size = size;
            this.watchFrom = size > 1 ? size / 2 : size; // if IDs are scarce, hold none in advance
        }

        long drawIndex() {
            return (long) CELLS.getAndAdd(cells, MIDDLE, 1L);
        }

        long drawn() {
            return Math.min(size, (long) CELLS.getVolatile(cells, MIDDLE));
        }

        long id(long index) {
            return first + index * step;
        }
    }

    Counter(String name, BlockSource source, Executor background) {
        this.name = name;
        this.source = source;
        this.background = background;
    }

    /**
     * Returns an ID above every one that the counter returned before the call. Nearly always this is one atomic add.
     *
     * <p>After an exception it may be called again, but {@code WentBack} and {@code ClientClosed} are final.
     *
     * @throws TicketdException.Unavailable if it has to wait for a block, and none comes within the client's timeout
     */
    public long next() {
        return next(null);
    }

    /** Is {@link #next()}, but waits for a block no longer than the timeout. The fetch goes on, for later calls. */
    public long next(Duration timeout) {
        Stock stock = current;
        long index = stock.drawIndex();
        return index < stock.watchFrom ? stock.id(index) : finishDraw(stock, index, timeout);
    }

    void addOptions(CounterOptions more) {
        lock.lock();
        try {
            options = options == null ? more : options.plus(more);
        } finally {
            lock.unlock();
        }
    }

    private long finishDraw(Stock firstStock, long firstIndex, Duration timeout) {
        long deadline = System.nanoTime() + (timeout == null ? Long.MAX_VALUE : Math.max(0, TimeUnit.NANOSECONDS.convert(timeout)));
        Stock stock = firstStock;
        long index = firstIndex;
        while (index >= stock.size) {
            CompletableFuture<Void> pending = replace(stock);
            if (pending != null) {
                await(pending, deadline);
            }
            stock = current;
            index = stock.drawIndex();
        }
        if (index >= stock.watchFrom) {
            prefetch(stock, index);
        }
        return stock.id(index);
    }

    private void prefetch(Stock stock, long index) {
        lock.lock();
        try {
            if (current == stock && index >= stock.watchFrom && fetch == null && spare == null) {
                startFetch(false);
            }
        } finally {
            lock.unlock();
        }
    }

    /** Opens the next block, unless another thread has. If there is none yet, it returns the fetch to wait for, and otherwise null. */
    private CompletableFuture<Void> replace(Stock spent) {
        lock.lock();
        try {
            if (wentBack != null) {
                throw new TicketdException.WentBack(wentBack);
            }
            if (current != spent) {
                return null;
            }
            if (spare == null) {
                return fetch != null ? fetch : startFetch(true);
            }
            current = new Stock(spare.first(), spare.step(), spare.size());
            spare = null;
            return null;
        } finally {
            lock.unlock();
        }
    }

    private void await(CompletableFuture<Void> pending, long deadline) {
        try {
            pending.get(deadline - System.nanoTime(), TimeUnit.NANOSECONDS);
        } catch (TimeoutException e) {
            throw new TicketdException.Unavailable("cluster unavailable: no block of " + name + " came in time");
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new TicketdException.Unavailable("the thread was interrupted while it waited for a block of " + name);
        } catch (ExecutionException e) {
            // Each waiter gets an exception of its own, with its own stack.
            if (e.getCause() instanceof TicketdException failure) {
                throw failure.copy();
            }
            throw new IllegalStateException("the fetch of a block of " + name + " failed", e.getCause());
        }
    }

    /** Asks for the block after the current one. The lock is held. */
    private CompletableFuture<Void> startFetch(boolean needed) {
        CounterOptions chosen = Objects.requireNonNullElse(options, CounterOptions.defaults());
        // The half of a block that is left when the next is asked for is the reserve.
        double reserve = TimeUnit.NANOSECONDS.convert(chosen.reserve());
        double growth = Math.min(MAX_GROWTH, 2 * reserve / Math.max(1, System.nanoTime() - current.opened));
        long want = Math.max(MIN_BLOCK, (long) (current.drawn() * growth));

        // This comes first, so that nothing has changed if no thread can be started.
        CompletableFuture<Block> taken = CompletableFuture.supplyAsync(() -> source.take(want, chosen.create()), background);
        CompletableFuture<Void> done = new CompletableFuture<>();
        fetch = done;
        current.watchFrom = current.size;
        taken.whenComplete((block, wrapped) -> finishFetch(done, block, wrapped == null ? null : wrapped.getCause(), needed));
        return done;
    }

    /** Takes a block, or else a failure. */
    private void finishFetch(CompletableFuture<Void> done, Block block, Throwable failure, boolean needed) {
        lock.lock();
        try {
            fetch = null;
            spare = block;
            if (failure instanceof TicketdException.WentBack) {
                // The cluster may be granting the IDs in stock a second time.
                wentBack = failure.getMessage();
                current = new Stock(0, 0, 0);
            } else if (failure != null) {
                current.watchFrom = Math.min(current.size, current.drawn() + current.size / RETRIES_PER_BLOCK);
            }
        } finally {
            lock.unlock();
        }
        if (failure != null && needed) {
            done.completeExceptionally(failure);
            return;
        }
        // If it failed, whoever has run dry meanwhile asks afresh, and so gets the client's whole timeout.
        done.complete(null);
        if (failure != null && !(failure instanceof TicketdException.ClientClosed)) {
            LOG.log(System.Logger.Level.WARNING, "a fetch of {0} from ticketd failed: {1}", name, failure.getMessage());
        }
    }
}
