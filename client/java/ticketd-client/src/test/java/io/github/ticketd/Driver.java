package io.github.ticketd;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Collectors;
import java.util.stream.LongStream;

/** Makes the calls of client/testdata/scenarios: reads a step a line, and writes its result. */
final class Driver {
    private final Map<String, Counter> counters = new HashMap<>();
    private Client client;

    public static void main(String[] arguments) throws IOException, InterruptedException {
        Driver driver = new Driver();
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        PrintStream out = new PrintStream(System.out, true, UTF_8);
        for (String line = in.readLine(); line != null; line = in.readLine()) {
            String[] step = line.split(" ", 2);
            Fields result;
            try {
                result = driver.step(step[0], Fields.parse(step[1]));
            } catch (TicketdException e) {
                result = Fields.of("error", e.code(), "message", e.getMessage());
            }
            out.println(Json.write(result.values()));
        }
    }

    private Fields step(String verb, Fields args) throws InterruptedException {
        String name = args.textOrNull("name");
        int count = (int) args.integer("count", 1);
        return switch (verb) {
            case "connect" -> connect(args);
            case "close" -> {
                client.close();
                yield Fields.of();
            }
            case "counter" -> counter(name, args);
            case "drop_counter" -> {
                client.dropCounter(name);
                yield Fields.of();
            }
            case "next" -> draw(counters.get(name), count, args);
            case "ensure_sequence" -> {
                Sequence sequence = client.ensureSequence(name, config(object(args, "config")));
                yield Fields.of("start", String.valueOf(sequence.start()), "max", String.valueOf(sequence.max()));
            }
            case "block" -> {
                Block block = client.block(name, new BlockRequest(number(args, "size"), args.textOrNull("partition"), key(args)));
                yield Fields.of("first", String.valueOf(block.first()), "last", String.valueOf(block.last()), "all", decimals(block.ids()),
                        "first_formatted", block.firstFormatted(), "last_formatted", block.lastFormatted());
            }
            case "ids" -> Fields.of("ids", decimals(LongStream.of(client.ids(name, count))));
            case "formatted_ids" -> {
                List<FormattedId> ids = client.formattedIds(name, count);
                yield Fields.of("ids", decimals(ids.stream().mapToLong(FormattedId::id)),
                        "formatted", ids.stream().map(FormattedId::formatted).toList());
            }
            case "parse" -> {
                ParsedId parsed = client.parse(name, args.text("text"), args.textOrNull("tenant"));
                yield Fields.of("id", String.valueOf(parsed.id()), "partition", parsed.partition());
            }
            case "ledger" -> ledger(name, args);
            case "codes" -> Fields.of("codes", client.codes(name, count));
            case "claim_alias" -> Fields.of("canonical", client.claimAlias(name, args.text("alias"), key(args)));
            case "look_up_code" -> {
                CodeStatus status = client.lookUpCode(name, args.text("code"));
                yield Fields.of("code", status.code(), "canonical", status.canonical(), "used", status.used(), "valid", status.valid());
            }
            case "snowflake_ids" -> {
                Fields given = object(args, "fields");
                Map<String, Long> fields = new HashMap<>();
                given.values().keySet().forEach(field -> fields.put(field.toString(), given.integer(field.toString())));
                yield Fields.of("ids", decimals(LongStream.of(client.snowflakeIds(name, count, fields))));
            }
            default -> throw new IllegalArgumentException("there is no verb " + verb);
        };
    }

    private Fields connect(Fields args) {
        Map<String, String> environment = new HashMap<>();
        object(args, "env").values().forEach((name, value) -> environment.put(name.toString(), value.toString()));
        ClientBuilder builder = new ClientBuilder(environment).token(args.textOrNull("token")).timeout(millis(args, "timeout_ms"));
        if (args.values().get("addresses") instanceof List<?> addresses) {
            builder.addresses(addresses.stream().map(Object::toString).collect(Collectors.joining(",")));
        }
        try {
            client = builder.caCert(args.has("ca") ? Path.of(args.text("ca")) : null).build();
        } catch (IllegalArgumentException e) {
            return Fields.of("error", "bad_options", "message", e.getMessage());
        }
        return Fields.of();
    }

    private Fields counter(String name, Fields args) {
        CounterOptions options = CounterOptions.defaults().withCreate(args.has("config") ? config(object(args, "config")) : null);
        counters.put(name, client.counter(name, args.has("reserve_ms") ? options.withReserve(millis(args, "reserve_ms")) : options));
        return Fields.of();
    }

    private Fields ledger(String name, Fields args) {
        LedgerFilter filter = new LedgerFilter(args.textOrNull("partition"), key(args), number(args, "id"), args.textOrNull("prefix"),
                time(args, "since"), time(args, "until"));
        List<LedgerRow> rows = client.ledger(name, filter).toList();
        return Fields.of("firsts", decimals(rows.stream().mapToLong(LedgerRow::first)),
                "keys", rows.stream().map(row -> row.key() != null ? row.key() : row.skipped()).toList());
    }

    private static Fields draw(Counter counter, int count, Fields args) throws InterruptedException {
        Duration timeout = millis(args, "timeout_ms");
        AtomicReference<TicketdException> failure = new AtomicReference<>();
        List<List<String>> drawn = new ArrayList<>();
        List<Thread> callers = new ArrayList<>();
        while (callers.size() < args.integer("callers", 1)) {
            List<String> ids = new ArrayList<>();
            drawn.add(ids);
            callers.add(new Thread(() -> {
                try {
                    while (ids.size() < count) {
                        ids.add(String.valueOf(timeout == null ? counter.next() : counter.next(timeout)));
                    }
                } catch (TicketdException e) {
                    failure.set(e);
                }
            }));
        }
        callers.forEach(Thread::start);
        for (Thread caller : callers) {
            caller.join();
        }
        TicketdException e = failure.get();
        return e == null ? Fields.of("drawn", drawn) : Fields.of("drawn", drawn, "error", e.code(), "message", e.getMessage());
    }

    private static SequenceConfig config(Fields fields) {
        SequenceConfig config = SequenceConfig.defaults();
        for (Object key : fields.values().keySet()) {
            String name = key.toString();
            config = switch (name) {
                case "start" -> config.withStart(fields.integer(name));
                case "step" -> config.withStep(fields.integer(name));
                case "max" -> config.withMax(fields.integer(name));
                case "partitioned" -> config.withPartitioned(fields.flag(name));
                case "ledger" -> config.withLedger(fields.flag(name));
                case "format" -> config.withFormat(fields.text(name));
                case "hidden_parts" -> config.withHiddenParts((int) fields.integer(name));
                default -> throw new IllegalArgumentException("there is no parameter " + name);
            };
        }
        return config;
    }

    private static Fields object(Fields args, String name) {
        return args.values().get(name) instanceof Map<?, ?> map ? new Fields(map) : Fields.of();
    }

    private static String key(Fields args) {
        return args.textOrNull("key");
    }

    private static Long number(Fields args, String name) {
        return args.has(name) ? args.integer(name) : null;
    }

    private static Duration millis(Fields args, String name) {
        return args.has(name) ? Duration.ofMillis(args.integer(name)) : null;
    }

    private static Instant time(Fields args, String name) {
        return args.has(name) ? Instant.parse(args.text(name)) : null;
    }

    private static List<String> decimals(LongStream ids) {
        return ids.mapToObj(String::valueOf).toList();
    }
}
