package io.github.ticketd;

import java.io.IOException;
import java.nio.channels.ClosedChannelException;
import java.util.concurrent.locks.ReentrantLock;

/** One request to one node, which another thread may abandon. */
final class Exchange {
    private final Node node;
    private final HttpMessage message;
    private final ReentrantLock lock = new ReentrantLock();
    private boolean abandoned;
    private Connection inUse;
    private volatile boolean sent;

    Exchange(Node node, HttpMessage message) {
        this.node = node;
        this.message = message;
    }

    HttpReply run() throws IOException {
        Connection connection = node.takeConnection();
        boolean reusable = false;
        try {
            unlessAbandoned(() -> inUse = connection);
            connection.connectOnce();
            unlessAbandoned(() -> sent = true);
            HttpReply reply = connection.ask(message.bytesFor(node));
            unlessAbandoned(() -> inUse = null);
            reusable = reply.keepAlive();
            return reply;
        } finally {
            if (reusable) {
                node.keep(connection);
            } else {
                connection.close();
            }
        }
    }

    /** Tells whether any of the request may have reached the node. */
    boolean sent() {
        return sent;
    }

    /** Hangs up, so that the node drops the request. After this, {@link #sent} does not change. */
    void abandon() {
        lock.lock();
        try {
            abandoned = true;
            if (inUse != null) {
                inUse.close();
            }
        } finally {
            lock.unlock();
        }
    }

    private void unlessAbandoned(Runnable step) throws ClosedChannelException {
        lock.lock();
        try {
            if (abandoned) {
                throw new ClosedChannelException();
            }
            step.run();
        } finally {
            lock.unlock();
        }
    }
}
