package io.github.ticketd;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.ByteArrayInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.net.ProtocolException;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

/** To fuzz for longer, give Maven {@code -Dfuzz.runs=10000000 -Dfuzz.seed=2}. */
class ParsersTest {
    private static final int RUNS = Integer.getInteger("fuzz.runs", 20_000);
    private static final String JSON = "{\"a\": [1, -2.5e3, true, null, {}], \"b\": \"\\\"\\u00e9\\ud83d\\ude00\\n\\/\", \"c\": []}";
    private static final List<String> REPLIES = List.of(
            "HTTP/1.1 200 OK\r\nTicketd-Forwarded: 7\r\nContent-Length: 5\r\n\r\nhello",
            "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200\r\nticketd-forwarded:7\r\nTransfer-Encoding: Chunked\r\n\r\n"
                    + "2;x=y\r\nhe\r\n3\r\nllo\r\n0\r\nTrailer: 1\r\n\r\n");

    private final Random random = new Random(Long.getLong("fuzz.seed", 1));

    @Test
    void jsonIsReadExactly() {
        assertEquals("\"é😀\n/", Fields.parse(JSON).text("b"));
        assertEquals(9007199254740993L, Fields.parse("{\"n\": 9007199254740993}").integer("n"));
        assertEquals(Long.MAX_VALUE, Fields.parse("{\"n\": \"9223372036854775808\"}").count("n"));
    }

    @Test
    void badJsonIsRefused() {
        for (String text : List.of("", "{", "[1,]", "{\"a\" 1}", "01", "\"\\x\"", "\"\\u+123\"", "{} {}", "[".repeat(100_000))) {
            assertThrows(IllegalArgumentException.class, () -> Json.parse(text), text);
        }
    }

    @Test
    void fuzzedJsonIsRefusedOrReadsBackTheSame() {
        int accepted = 0;
        for (int run = 0; run < RUNS; run++) {
            Object value;
            try {
                value = Json.parse(mutate(JSON));
            } catch (IllegalArgumentException refused) {
                continue;
            }
            accepted++;
            assertEquals(value, Json.parse(Json.write(value)));
        }
        assertTrue(accepted > 0);
    }

    @Test
    void aReplyIsReadToItsEndAndNeverWhenCutShort() throws IOException {
        for (String reply : REPLIES) {
            ByteArrayInputStream in = bytes(reply + "!");
            assertEquals(new HttpReply(200, "7", "hello", true), HttpReply.read(in));
            assertEquals('!', in.read());
            for (int length = 0; length < reply.length(); length++) {
                ByteArrayInputStream cut = bytes(reply.substring(0, length));
                assertThrows(EOFException.class, () -> HttpReply.read(cut));
            }
        }
    }

    @Test
    void aConnectionThatEndsIsNotKept() throws IOException {
        assertEquals(new HttpReply(200, null, "{}", false), HttpReply.read(bytes("HTTP/1.1 200 OK\r\n\r\n{}")));
        assertFalse(HttpReply.read(bytes("HTTP/1.1 204 No Content\r\nConnection: Close\r\n\r\n")).keepAlive());
    }

    @Test
    void aReplyHasBounds() {
        for (String rest : List.of("Content-Length: 999999999\r\n\r\n", "A: b\r\n".repeat(1000), "A".repeat(100_000))) {
            assertThrows(ProtocolException.class, () -> HttpReply.read(bytes("HTTP/1.1 200 OK\r\n" + rest)));
        }
    }

    @Test
    void aFuzzedReplyIsRefusedOrHasAStatus() {
        int accepted = 0;
        for (int run = 0; run < RUNS; run++) {
            try {
                HttpReply reply = HttpReply.read(bytes(mutate(REPLIES.get(run % REPLIES.size()))));
                assertEquals(reply.status(), reply.refusal().status());
                accepted++;
            } catch (IOException refused) {
                assertTrue(refused instanceof ProtocolException || refused instanceof EOFException);
            }
        }
        assertTrue(accepted > 0);
    }

    private String mutate(String seed) {
        StringBuilder text = new StringBuilder(seed);
        for (int edits = 1 + random.nextInt(3); edits > 0; edits--) {
            int at = random.nextInt(text.length());
            char c = random.nextBoolean() ? seed.charAt(random.nextInt(seed.length())) : (char) random.nextInt(256);
            text.replace(at, at + random.nextInt(3), random.nextBoolean() ? String.valueOf(c) : "");
        }
        return text.toString();
    }

    private static ByteArrayInputStream bytes(String text) {
        return new ByteArrayInputStream(text.getBytes(UTF_8));
    }
}
