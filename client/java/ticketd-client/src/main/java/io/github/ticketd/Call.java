package io.github.ticketd;

import java.io.IOException;
import java.net.SocketTimeoutException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;

/** A request on its way through the nodes. Each exchange has a thread, so that several can wait. All times are in nanoseconds. */
final class Call {
    /** How long a node may be silent before the next is asked too. The first is not dropped: it may be waiting out an election. */
    private static final long HEDGE_DELAY = TimeUnit.MILLISECONDS.toNanos(500);
    private static final long MIN_BACKOFF = TimeUnit.MILLISECONDS.toNanos(20);
    private static final long MAX_BACKOFF = TimeUnit.MILLISECONDS.toNanos(500);
    private static final Outcome CLOSED = new Outcome(null, null, null);

    private final List<Target> targets = new ArrayList<>();
    private final HttpMessage message;
    private final long deadline;
    private final Executor threads;
    private final BlockingQueue<Outcome> outcomes = new LinkedBlockingQueue<>();
    private boolean maybeApplied;

    /** A grant or a refusal, and the number of the node that gave it. */
    record Answer(int node, HttpReply reply) {}

    /** How an exchange ended: with a reply, or else with an error. */
    private record Outcome(Target target, HttpReply reply, Exception error) {}

    /** A node, and how this call has fared with it. */
    private static final class Target {
        private final Node node;
        private Exchange exchange; // the one under way
        private boolean hopeless; // trying again cannot help
        private int failures;
        private long retryAt = System.nanoTime();
        private String reason;

        Target(Node node) {
            this.node = node;
        }

        /** Returns how long to wait before asking it: for ever if it is not free. */
        long delay(long now) {
            return exchange != null || hopeless ? Long.MAX_VALUE : Math.max(0, retryAt - now);
        }
    }

    Call(List<Node> nodes, HttpMessage message, long deadline, Executor threads) {
        nodes.forEach(node -> targets.add(new Target(node)));
        this.message = message;
        this.deadline = deadline;
        this.threads = threads;
    }

    /** Returns the first answer that settles the request. */
    Answer run(int firstNode) {
        String interrupted = "";
        try {
            Answer answer = goRound(firstNode);
            if (answer != null) {
                return answer;
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            interrupted = "the thread was interrupted; ";
        } catch (RejectedExecutionException e) {
            throw new TicketdException.ClientClosed();
        } finally {
            targets.forEach(this::abandon);
        }
        String reasons = interrupted + targets.stream()
                .filter(target -> target.reason != null)
                .map(target -> target.node + ": " + target.reason)
                .collect(Collectors.joining("; "));
        if (maybeApplied && !message.onlyReads()) {
            throw new TicketdException.OutcomeUnknown("outcome unknown: " + reasons);
        }
        throw new TicketdException.Unavailable("cluster unavailable: " + reasons);
    }

    /** Makes {@link #run} throw ClientClosed. Any thread may call it. */
    void end() {
        outcomes.add(CLOSED);
    }

    /** Returns null if time or hope runs out. */
    private Answer goRound(int firstNode) throws InterruptedException {
        int turn = firstNode;
        for (long now = System.nanoTime(); deadline - now > 0 && hasHope(); now = System.nanoTime()) {
            Target target = soonest(turn, now);
            long wait = target.delay(now);
            if (wait == 0) {
                start(target);
                turn = targets.indexOf(target) + 1;
                wait = HEDGE_DELAY;
            }
            Outcome outcome = outcomes.poll(Math.min(wait, deadline - now), TimeUnit.NANOSECONDS);
            if (outcome == null) {
                continue;
            }
            if (outcome == CLOSED) {
                throw new TicketdException.ClientClosed();
            }
            if (outcome.reply() != null && outcome.reply().status() < 500) {
                return new Answer(targets.indexOf(outcome.target()), outcome.reply());
            }
            noteFailure(outcome);
        }
        return null;
    }

    private boolean hasHope() {
        return targets.stream().anyMatch(target -> !target.hopeless);
    }

    /** Returns the node that can be asked soonest. Of equals, it is the first from the one whose turn it is. */
    private Target soonest(int turn, long now) {
        Target best = targets.get(turn % targets.size());
        for (int i = 1; i < targets.size(); i++) {
            Target target = targets.get((turn + i) % targets.size());
            if (target.delay(now) < best.delay(now)) {
                best = target;
            }
        }
        return best;
    }

    private void start(Target target) {
        Exchange exchange = new Exchange(target.node, message);
        target.exchange = exchange;
        threads.execute(() -> {
            try {
                outcomes.add(new Outcome(target, exchange.run(), null));
            } catch (IOException | RuntimeException e) {
                outcomes.add(new Outcome(target, null, e));
            }
        });
    }

    private void noteFailure(Outcome outcome) {
        Target target = outcome.target();
        if (outcome.reply() != null) {
            TicketdException refusal = outcome.reply().refusal();
            // Only ticketd's own 503 promises that nothing changed; a proxy's does not.
            maybeApplied |= refusal.status() != 503 || refusal.code().isEmpty();
            target.reason = refusal.getMessage();
        } else {
            maybeApplied |= target.exchange.sent();
            target.hopeless = !target.exchange.sent() && Connection.isTlsRefusal(outcome.error());
            if (target.reason == null || !(outcome.error() instanceof SocketTimeoutException)) { // an earlier reason says more
                target.reason = outcome.error().toString();
            }
        }
        long backoff = Math.min(MAX_BACKOFF, MIN_BACKOFF << Math.min(target.failures, 10));
        target.retryAt = System.nanoTime() + ThreadLocalRandom.current().nextLong(backoff / 2, backoff);
        target.failures++;
        target.exchange = null;
    }

    private void abandon(Target target) {
        if (target.exchange == null) {
            return;
        }
        target.exchange.abandon();
        maybeApplied |= target.exchange.sent();
        if (target.reason == null) {
            target.reason = "no answer in time";
        }
    }
}
