package io.github.ticketd;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.net.ProtocolException;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A reply in HTTP/1.1, from a node or from a proxy before it.
 *
 * @param forwardedTerm the Raft term, if a follower passed the request to the leader, and otherwise null
 * @param keepAlive whether the connection can take another request
 */
record HttpReply(int status, String forwardedTerm, String body, boolean keepAlive) {
    private static final int MAX_LINE = 16 << 10;
    private static final int MAX_HEADERS = 200;
    private static final int MAX_BODY = 64 << 20;
    private static final int EXCERPT = 120;
    private static final Pattern STATUS_LINE = Pattern.compile("HTTP/1\\.([01]) ([1-9][0-9]{2})(?: .*)?", Pattern.DOTALL);

    static HttpReply read(InputStream in) throws IOException {
        while (true) {
            Matcher line = STATUS_LINE.matcher(readLine(in));
            if (!line.matches()) {
                throw new ProtocolException("the reply is not HTTP; is this the node's HTTP port?");
            }
            int status = Integer.parseInt(line.group(2));
            Map<String, String> headers = readHeaders(in);
            if (status >= 200) { // a proxy may send others first, such as 103 Early Hints
                return readBody(in, status, headers, line.group(1).equals("1"));
            }
        }
    }

    /** Reads a reply that is no success. A proxy or the wrong server may have sent it. */
    TicketdException refusal() {
        try {
            Fields problem = Fields.parse(body);
            return TicketdException.of(problem.text("code"), status, problem.text("detail"));
        } catch (IllegalArgumentException e) {
            String excerpt = body.substring(0, Math.min(body.length(), EXCERPT)).strip();
            return new TicketdException("", status, "HTTP " + status + ", not from ticketd's API: " + Json.write(excerpt));
        }
    }

    private static HttpReply readBody(InputStream in, int status, Map<String, String> headers, boolean persistent) throws IOException {
        boolean keepAlive = persistent && !headers.getOrDefault("connection", "").contains("close");
        byte[] body;
        if (status == 204 || status == 304) {
            body = new byte[0];
        } else if (headers.getOrDefault("transfer-encoding", "").endsWith("chunked")) {
            body = readChunks(in);
        } else if (headers.containsKey("content-length")) {
            body = readExactly(in, parseSize(headers.get("content-length"), 10, MAX_BODY));
        } else {
            body = in.readNBytes(MAX_BODY); // if there is more, this much is no JSON
            keepAlive = false;
        }
        return new HttpReply(status, headers.get("ticketd-forwarded"), new String(body, UTF_8), keepAlive);
    }

    /** Returns names and values in lower case. */
    private static Map<String, String> readHeaders(InputStream in) throws IOException {
        Map<String, String> headers = new HashMap<>();
        for (int count = 0; count <= MAX_HEADERS; count++) {
            String line = readLine(in).toLowerCase(Locale.ROOT);
            if (line.isEmpty()) {
                return headers;
            }
            String[] nameAndValue = line.split(":", 2);
            if (nameAndValue.length < 2) {
                throw new ProtocolException("the reply has a malformed header");
            }
            headers.put(nameAndValue[0], nameAndValue[1].strip());
        }
        throw new ProtocolException("the reply has too many headers");
    }

    private static byte[] readChunks(InputStream in) throws IOException {
        ByteArrayOutputStream body = new ByteArrayOutputStream();
        while (true) {
            int size = parseSize(readLine(in).split(";", 2)[0].strip(), 16, MAX_BODY - body.size());
            if (size == 0) {
                readHeaders(in); // the trailers
                return body.toByteArray();
            }
            body.write(readExactly(in, size));
            String excess = readLine(in);
            if (!excess.isEmpty()) {
                throw new ProtocolException("a chunk of the reply is longer than it said");
            }
        }
    }

    private static int parseSize(String digits, int radix, int limit) throws ProtocolException {
        long size;
        try {
            size = Long.parseLong(digits, radix);
        } catch (NumberFormatException e) {
            size = -1;
        }
        if (size < 0 || size > limit) {
            throw new ProtocolException("the reply's length is malformed or too large");
        }
        return (int) size;
    }

    private static byte[] readExactly(InputStream in, int size) throws IOException {
        byte[] bytes = in.readNBytes(size);
        if (bytes.length < size) {
            throw new EOFException("the reply was cut short");
        }
        return bytes;
    }

    private static String readLine(InputStream in) throws IOException {
        StringBuilder line = new StringBuilder();
        for (int c = in.read(); c != '\n'; c = in.read()) {
            if (c < 0) {
                throw new EOFException("the connection was closed before the reply was whole");
            }
            if (line.length() == MAX_LINE) {
                throw new ProtocolException("a line of the reply is too long");
            }
            line.append((char) c);
        }
        return line.toString().stripTrailing();
    }
}
