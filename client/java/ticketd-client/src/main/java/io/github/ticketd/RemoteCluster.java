package io.github.ticketd;

import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReferenceArray;

/** Knows a cluster's nodes, and which to ask first. */
final class RemoteCluster implements Cluster {
    /** Each call takes threads and connections, so a host of virtual threads must take turns. */
    static final int MAX_CALLS = 128;

    private final List<Node> nodes;
    private final String token;
    private final Duration timeout;
    private final ExecutorService threads = Executors.newCachedThreadPool(RemoteCluster::newThread);
    private final Semaphore turns = new Semaphore(MAX_CALLS, true);
    private final Set<Call> calls = ConcurrentHashMap.newKeySet();

    // These two are hints, so threads may overwrite each other's.
    private volatile int preferred;
    private final AtomicReferenceArray<String> notLeadingInTerm;

    RemoteCluster(List<Node> nodes, String token, Duration timeout) {
        this.nodes = nodes;
        this.token = token;
        this.timeout = timeout;
        this.notLeadingInTerm = new AtomicReferenceArray<>(nodes.size());
    }

    @Override
    public String send(Request request) {
        long deadline = System.nanoTime() + TimeUnit.NANOSECONDS.convert(Objects.requireNonNullElse(request.timeout(), timeout));
        Call call = new Call(nodes, HttpMessage.of(request, token), deadline, threads);
        awaitTurn(deadline);
        calls.add(call);
        try {
            if (threads.isShutdown()) {
                throw new TicketdException.ClientClosed();
            }
            return run(call, request.suitsLeader());
        } finally {
            calls.remove(call);
            turns.release();
        }
    }

    @Override
    public void runInBackground(Runnable fetch) {
        newThread(fetch).start();
    }

    @Override
    public void close() {
        threads.shutdown();
        calls.forEach(Call::end);
        nodes.forEach(Node::close);
    }

    private void awaitTurn(long deadline) {
        boolean hasTurn;
        try {
            hasTurn = turns.tryAcquire(deadline - System.nanoTime(), TimeUnit.NANOSECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new TicketdException.Unavailable("the thread was interrupted before it asked ticketd");
        }
        if (!hasTurn) {
            throw new TicketdException.Unavailable("cluster unavailable: " + MAX_CALLS + " earlier calls are waiting for it");
        }
    }

    private String run(Call call, boolean suitsLeader) {
        int before = preferred;
        Call.Answer answer = call.run(suitsLeader ? likelyLeader(before) : before);
        if (answer.node() != before) { // otherwise it is no news, and must not undo what another call has found
            preferred = answer.node();
        }
        if (answer.reply().status() / 100 != 2) {
            throw answer.reply().refusal();
        }
        if (suitsLeader) {
            notLeadingInTerm.set(answer.node(), answer.reply().forwardedTerm());
        }
        return answer.reply().body();
    }

    /** Looks for the leader if a follower is preferred. Each node gets one such try in a term. */
    private int likelyLeader(int preferredNode) {
        String term = notLeadingInTerm.get(preferredNode);
        for (int node = 0; term != null && node < nodes.size(); node++) {
            String tried = notLeadingInTerm.getAndSet(node, term);
            if (!term.equals(tried)) {
                return node;
            }
        }
        return preferredNode;
    }

    /** Makes a thread that does not keep the program alive, nor inherit the thread locals of whoever happened to call. */
    private static Thread newThread(Runnable task) {
        Thread thread = new Thread(null, task, "ticketd", 0, false);
        thread.setDaemon(true);
        return thread;
    }
}
