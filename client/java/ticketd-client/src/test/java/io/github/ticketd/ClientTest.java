package io.github.ticketd;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** Covers what the shared scenarios do not. Each test plays the node itself. */
@Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class ClientTest {
    private final ServerSocket node = new ServerSocket(0, 1000, InetAddress.getByName("127.0.0.1"));
    private final String address = "127.0.0.1:" + node.getLocalPort();
    private final Client client = Client.builder().addresses(address).timeout(Duration.ofHours(1)).build();
    private final ExecutorService threads = Executors.newCachedThreadPool();

    ClientTest() throws IOException {}

    @AfterEach
    void stop() throws IOException {
        client.close();
        node.close();
        threads.shutdownNow();
    }

    @Test
    void theEnvironmentIsReadOnlyWithoutAddresses() throws Exception {
        Map<String, String> environment = Map.of("TICKETD_ADDR", address, "TICKETD_TOKEN", "secret\n", "TICKETD_CA_CERT", "");
        assertEquals(List.of("Authorization: Bearer secret"), authorizationOf(new ClientBuilder(environment)));
        assertEquals(List.of(), authorizationOf(new ClientBuilder(environment).addresses(address)));
        assertRefused("TICKETD_ADDR", new ClientBuilder(Map.of()));
        assertRefused("missing.pem", new ClientBuilder(Map.of("TICKETD_ADDR", address, "TICKETD_CA_CERT", "missing.pem")));
    }

    @Test
    void aFileWithNoCertificateIsRefused(@TempDir Path dir) throws IOException {
        for (String content : List.of("", "hello\n")) {
            assertRefused("PEM file", Client.builder().addresses(address).caCert(Files.writeString(dir.resolve("ca"), content)));
        }
    }

    @Test
    void addressesAreReadAsPeopleWriteThem() {
        Map.of("ticketd_1", "http://ticketd_1:7400", ":7410", "http://127.0.0.1:7410", "[::1]:7", "http://[::1]:7",
                        "HTTPS://ids.example/api/", "https://ids.example:443/api")
                .forEach((written, meant) -> assertEquals(meant, new Node(written, null).toString()));
        assertRefused("bad address", Client.builder().addresses("host:port"));
    }

    @Test
    void halfACharacterIsRefusedRatherThanSentAsAQuestionMark() {
        String half = "😀".substring(0, 1);
        assertThrows(TicketdException.Invalid.class, () -> client.block("s", BlockRequest.ofSize(1).withKey(half)));
        assertThrows(TicketdException.Invalid.class, () -> client.block("s", BlockRequest.ofPartition(half)));
    }

    @Test
    void closeEndsACallAndHangsUp() throws Exception {
        Future<Block> call = threads.submit(() -> client.block("s", 1));
        try (Socket socket = node.accept()) {
            client.close();
            assertFails(TicketdException.ClientClosed.class, call);
            socket.getInputStream().readAllBytes(); // it returns once the client has hung up
        }
    }

    @Test
    void anInterruptEndsACallAndIsKept() throws Exception {
        Future<Boolean> call = threads.submit(() -> {
            assertThrows(TicketdException.OutcomeUnknown.class, () -> client.block("s", 1));
            return Thread.interrupted();
        });
        try (Socket socket = node.accept()) {
            readHead(socket);
            threads.shutdownNow();
            assertTrue(call.get());
        }
    }

    @Test
    void callsPastTheBoundWaitTheirTurn() throws Exception {
        List<Socket> held = new ArrayList<>();
        while (held.size() < RemoteCluster.MAX_CALLS) {
            threads.submit(() -> client.sequence("s"));
            held.add(node.accept());
        }
        String message = assertThrows(TicketdException.Unavailable.class, () -> client.checkReady(Duration.ofMillis(10))).getMessage();
        assertTrue(message.contains("earlier calls"), message);
        for (Socket socket : held) {
            socket.close();
        }
    }

    @Test
    void aLedgerIsReadPastEmptyPagesOnOneConnection() throws Exception {
        LedgerFilter filter = LedgerFilter.all().withPrefix("a b:").withSince(Instant.EPOCH);
        Future<List<LedgerRow>> call = threads.submit(() -> client.ledger("s", filter).toList());
        try (Socket socket = node.accept()) {
            String query = "GET /v1/sequences/s/ledger?prefix=a%20b%3A&since=1970-01-01T00%3A00%3A00Z&limit=1000";
            assertEquals(query + " HTTP/1.1", answer(socket, 200, "{'grants': [], 'next_page': 'p2'}").get(0));
            String row = "{'first': '1', 'last': '9', 'skipped': 'start', 'time': '1970-01-01T00:00:00.000Z'}";
            assertEquals(query + "&page=p2 HTTP/1.1", answer(socket, 200, "{'grants': [" + row + "]}").get(0));
            assertEquals(List.of(new LedgerRow(null, 1, 9, null, null, null, "start", Instant.EPOCH)), call.get());
        }
    }

    @Test
    void aClosedPartitionIsNotAClosedClient() throws Exception {
        Future<Block> call = threads.submit(() -> client.block("s", BlockRequest.ofPartition("2026")));
        try (Socket socket = node.accept()) {
            answer(socket, 409, "{'code': 'closed', 'detail': '2026 is closed'}");
            assertEquals(409, assertFails(TicketdException.PartitionClosed.class, call).status());
        }
    }

    @Test
    void aReadyNodeThatRefusesTheTokenIsNotReady() throws Exception {
        Future<?> call = threads.submit(() -> client.checkReady(Duration.ofHours(1)));
        try (Socket socket = node.accept()) {
            answer(socket, 200, "ready");
            answer(socket, 401, "{'code': 'unauthorized', 'detail': 'no token'}");
            assertFails(TicketdException.Unauthorized.class, call);
        }
    }

    private List<String> authorizationOf(ClientBuilder builder) throws IOException {
        try (Client other = builder.build()) {
            Callable<Sequence> call = () -> other.sequence("s");
            threads.submit(call);
            try (Socket socket = node.accept()) {
                return answer(socket, 404, "").stream().filter(line -> line.startsWith("Authorization")).toList();
            }
        }
    }

    /** Answers a request with JSON that is written with single quotes, and returns the request's head. */
    private static List<String> answer(Socket socket, int status, String body) throws IOException {
        List<String> head = readHead(socket);
        String reply = "HTTP/1.1 " + status + " \r\nContent-Length: " + body.length() + "\r\n\r\n" + body.replace('\'', '"');
        socket.getOutputStream().write(reply.getBytes(UTF_8));
        return head;
    }

    private static List<String> readHead(Socket socket) throws IOException {
        return new BufferedReader(new InputStreamReader(socket.getInputStream(), UTF_8)).lines().takeWhile(l -> !l.isEmpty()).toList();
    }

    private static <T extends TicketdException> T assertFails(Class<T> type, Future<?> call) {
        return assertInstanceOf(type, assertThrows(ExecutionException.class, call::get).getCause());
    }

    private static void assertRefused(String reason, ClientBuilder builder) {
        String message = assertThrows(IllegalArgumentException.class, builder::build).getMessage();
        assertTrue(message.contains(reason), message);
    }
}
