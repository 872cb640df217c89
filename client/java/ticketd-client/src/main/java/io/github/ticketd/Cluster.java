package io.github.ticketd;

/** What a client talks to: real nodes, or a {@link FakeCluster}. */
interface Cluster {
    /** Returns the body of a successful answer, or throws a TicketdException. */
    String send(Request request);

    /** Starts a counter's fetch. */
    void runInBackground(Runnable fetch);

    /** Ends the calls under way, and refuses later ones. */
    void close();
}
