package io.github.ticketd;

import java.time.DateTimeException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Talks to one ticketd cluster. Make one and share it: it is safe for any number of threads, virtual ones too.
 *
 * <pre>{@code
 * try (Client client = Client.connect("127.0.0.1:7400,127.0.0.1:7410,127.0.0.1:7420")) {
 *     long id = client.counter("demo").next();
 * }
 * }</pre>
 *
 * <p>A call moves on to another node when one fails or is silent. If it fails in the end, it throws a {@link TicketdException}.
 */
public final class Client implements AutoCloseable {
    /** A ledger, which needs the caller's own key, refuses those that start so. */
    static final String MADE_UP_KEY = "made-up:";
    private static final int LARGEST_PAGE = 1000;
    /** As many as a cluster has generators by default. For a further name, each call returns a new counter. */
    private static final int MAX_COUNTERS = 100_000;

    private final Cluster cluster;
    private final Map<String, Counter> counters = new ConcurrentHashMap<>();

    /** Rows of a ledger. next is null on the last page. */
    private record Page(List<LedgerRow> rows, String next) {}

    Client(Cluster cluster) {
        this.cluster = cluster;
    }

    /** Returns a client with the settings in {@code TICKETD_ADDR}, {@code TICKETD_TOKEN} and {@code TICKETD_CA_CERT}. */
    public static Client connect() {
        return builder().build();
    }

    /** Returns a client of these nodes, each as host:port or a URL, with commas between them. It needs no cluster yet. */
    public static Client connect(String addresses) {
        return builder().addresses(addresses).build();
    }

    /** Starts on a client with a token, TLS or a timeout. */
    public static ClientBuilder builder() {
        return new ClientBuilder(System.getenv());
    }

    /** Returns the client's one counter for a sequence that is not partitioned. It needs no cluster yet. */
    public Counter counter(String name) {
        Counter known = counters.get(name); // unlike computeIfAbsent, this never takes a lock
        if (known != null) {
            return known;
        }
        Counter fresh = new Counter(name, new BlockSource(this, name), cluster::runInBackground);
        return counters.size() < MAX_COUNTERS ? counters.computeIfAbsent(name, key -> fresh) : counters.getOrDefault(name, fresh);
    }

    /**
     * Is {@link #counter(String)}, and adds options to that counter. Of several reserves the longest counts, so that one caller cannot
     * shorten another's.
     */
    public Counter counter(String name, CounterOptions options) {
        Counter counter = counter(name);
        counter.addOptions(Objects.requireNonNull(options));
        return counter;
    }

    /**
     * Makes {@link #counter(String)} return a new counter, without the old one's IDs and options. Call it when the sequence has been
     * advanced. The old counter goes on working.
     */
    public void dropCounter(String name) {
        counters.remove(name);
    }

    /** Describes a sequence. The answer is never stale. */
    public Sequence sequence(String name) {
        return call(Request.of("GET", "v1", "sequences", name), Sequence::read);
    }

    /**
     * Creates a sequence if there is none of that name. It is safe to call at every start. One that exists is only read, which any
     * token may do, and its limits stay as an operator has set them.
     *
     * @throws TicketdException.Conflict if the definition sets something that never changes, such as the start, to another value
     * @throws TicketdException.Retired if the sequence was deleted
     */
    public Sequence ensureSequence(String name, SequenceConfig config) {
        Sequence sequence;
        try {
            sequence = sequence(name);
        } catch (TicketdException.NotFound e) {
            sequence = createSequence(name, config);
        }
        if (sequence.retired()) {
            throw TicketdException.of("retired", 0, name + " was deleted; an admin can bring it back by creating it again");
        }
        sequence.checkFits(config);
        return sequence;
    }

    /** Takes so many IDs that lie above every block received before the call, by anyone. */
    public Block block(String name, long size) {
        return block(name, BlockRequest.ofSize(size));
    }

    /**
     * Takes a block, of a partition or with an idempotency key. For a partition with no key the client makes one up, so that its own
     * retries leave no gap. A sequence with a ledger needs yours.
     */
    public Block block(String name, BlockRequest request) {
        String key = request.key() == null && request.partition() != null ? madeUpKey() : request.key();
        Fields parameters = Fields.of("size", request.size(), "partition", request.partition());
        return call(Request.of("POST", "v1", "sequences", name, "blocks").with(parameters).withKey(key), Block::read);
    }

    /** Takes up to 10,000 IDs from one node's memory. They are not ordered between nodes. */
    public long[] ids(String name, int count) {
        return call(idsRequest(name, count), reply -> readIds(reply, count));
    }

    /** Is {@link #ids}, with each ID in the sequence's format, or as a plain number if it has none. */
    public List<FormattedId> formattedIds(String name, int count) {
        return call(idsRequest(name, count), reply -> {
            long[] ids = readIds(reply, count);
            List<String> texts = reply.texts(reply.has("formatted") ? "formatted" : "ids", count);
            return IntStream.range(0, count).mapToObj(i -> new FormattedId(ids[i], texts.get(i))).toList();
        });
    }

    /**
     * Reads a formatted ID back.
     *
     * @throws TicketdException.Invalid if it has another shape, or a wrong check digit
     */
    public ParsedId parse(String name, String text) {
        return parse(name, text, null);
    }

    /** Reads a formatted ID back, for a sequence whose format hides the tenant. The result has the whole partition. */
    public ParsedId parse(String name, String text, String tenant) {
        Request request = Request.of("GET", "v1", "sequences", name, "parse").with(Fields.of("text", text, "tenant", tenant));
        return call(request, reply -> new ParsedId(reply.integer("id"), reply.textOrNull("partition")));
    }

    /** Lists a ledger's rows, each partition's in the order of their IDs. The stream asks for a page at a time, so it may throw too. */
    public Stream<LedgerRow> ledger(String name, LedgerFilter filter) {
        Page first = ledgerPage(name, filter, null);
        return Stream.iterate(first, Objects::nonNull, page -> page.next() == null ? null : ledgerPage(name, filter, page.next()))
                .flatMap(page -> page.rows().stream());
    }

    /** Draws up to 10,000 codes of a code space. */
    public List<String> codes(String name, int count) {
        Request request = Request.of("POST", "v1", "codespaces", name, "codes").with(Fields.of("count", count));
        return call(request, reply -> reply.texts("codes", count));
    }

    /**
     * Takes an alias for good, and returns the form to store. The client makes up an idempotency key, so that a retry does not lose
     * to the call's own first attempt.
     *
     * @throws TicketdException.AliasTaken if it is used
     */
    public String claimAlias(String name, String alias) {
        return claimAlias(name, alias, null);
    }

    /** Is {@link #claimAlias(String, String)}, but a later call with the same idempotency key succeeds too. */
    public String claimAlias(String name, String alias, String key) {
        Request request = Request.of("POST", "v1", "codespaces", name, "aliases").with(Fields.of("alias", alias));
        return call(request.withKey(key == null ? madeUpKey() : key), reply -> reply.text("canonical"));
    }

    /** Tells whether a code or an alias is used. The answer is never stale. */
    public CodeStatus lookUpCode(String name, String code) {
        return call(Request.of("GET", "v1", "codespaces", name, "codes", code), CodeStatus::read);
    }

    /** Takes up to 10,000 snowflakes from a node. */
    public long[] snowflakeIds(String name, int count) {
        return snowflakeIds(name, count, Map.of());
    }

    /** Takes snowflakes of a layout with fields of its own, such as a shard. */
    public long[] snowflakeIds(String name, int count, Map<String, Long> fields) {
        Fields parameters = Fields.of("count", count, "fields", fields.isEmpty() ? null : fields);
        return call(Request.of("POST", "v1", "snowflakes", name, "ids").with(parameters), reply -> readIds(reply, count));
    }

    /** Throws unless some node can get a block granted, and takes the token. It makes two calls, each with this timeout. */
    public void checkReady(Duration timeout) {
        cluster.send(Request.of("GET", "readyz").withTimeout(timeout));
        cluster.send(Request.of("GET", "v1", "sequences").with(Fields.of("limit", 1)).withTimeout(timeout)); // readyz needs no token
    }

    /** Ends all calls with {@link TicketdException.ClientClosed}. Counters first hand out what they hold. */
    @Override
    public void close() {
        cluster.close();
    }

    private Sequence createSequence(String name, SequenceConfig config) {
        try {
            cluster.send(Request.of("PUT", "v1", "sequences", name).with(config.parameters()));
        } catch (TicketdException refusal) {
            if (!refusal.code().equals("outdated") && !refusal.code().equals("conflict")) {
                throw refusal;
            }
            // Someone else was quicker. If it is still missing, its name or Redis prefix clashes with another's.
            try {
                return sequence(name);
            } catch (TicketdException.NotFound e) {
                throw refusal;
            }
        }
        return sequence(name);
    }

    private Page ledgerPage(String name, LedgerFilter filter, String page) {
        Fields query = Fields.of("partition", filter.partition(), "key", filter.key(), "id", filter.id(), "prefix", filter.prefix(),
                "since", filter.since(), "until", filter.until(), "limit", LARGEST_PAGE, "page", page);
        return call(Request.of("GET", "v1", "sequences", name, "ledger").with(query), reply -> {
            String next = reply.textOrNull("next_page");
            if (next != null && next.equals(page)) {
                throw new IllegalArgumentException("the ledger does not get past one page");
            }
            return new Page(reply.objects("grants").stream().map(LedgerRow::read).toList(), next);
        });
    }

    /** Sends a request, and blames the reply if reading it goes wrong. */
    private <T> T call(Request request, Function<Fields, T> read) {
        String body = cluster.send(request);
        try {
            return read.apply(Fields.parse(body));
        } catch (IllegalArgumentException | DateTimeException e) {
            throw new TicketdException("", 0, "the reply is not what a ticketd node sends: " + e.getMessage());
        }
    }

    private static Request idsRequest(String name, int count) {
        return Request.of("POST", "v1", "sequences", name, "ids").with(Fields.of("count", count));
    }

    private static long[] readIds(Fields reply, int count) {
        return reply.texts("ids", count).stream().mapToLong(Long::parseLong).toArray();
    }

    private static String madeUpKey() {
        return MADE_UP_KEY + UUID.randomUUID();
    }
}
