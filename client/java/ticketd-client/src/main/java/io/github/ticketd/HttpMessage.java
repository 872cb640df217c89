package io.github.ticketd;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLEncoder;
import java.util.stream.Collectors;

/**
 * A request in HTTP/1.1, but for what depends on the node.
 *
 * @param rest the headers, the empty line and the body
 */
record HttpMessage(String method, String target, String rest, boolean onlyReads) {
    /** The token may be empty. */
    static HttpMessage of(Request request, String token) {
        String target = request.path().stream().map(HttpMessage::escape).collect(Collectors.joining("/", "/", ""));
        StringBuilder rest = new StringBuilder();
        if (!token.isEmpty()) {
            rest.append("Authorization: Bearer ").append(token).append("\r\n");
        }
        if (request.key() != null) {
            rest.append("Idempotency-Key: ").append(wellFormed(request.key())).append("\r\n");
        }
        if (request.method().equals("PUT")) {
            rest.append("Ticketd-Revision: 0\r\n"); // so it only creates, and a late copy undoes nothing
        }
        if (request.onlyReads()) {
            target += query(request.parameters());
            rest.append("\r\n");
        } else {
            String body = wellFormed(Json.write(request.parameters().values()));
            rest.append("Content-Type: application/json\r\nContent-Length: ").append(body.getBytes(UTF_8).length);
            rest.append("\r\n\r\n").append(body);
        }
        return new HttpMessage(request.method(), target, rest.toString(), request.onlyReads());
    }

    byte[] bytesFor(Node node) {
        return (method + " " + node.prefix() + target + " HTTP/1.1\r\nHost: " + node.authority() + "\r\n" + rest).getBytes(UTF_8);
    }

    private static String query(Fields parameters) {
        if (parameters.values().isEmpty()) {
            return "";
        }
        return parameters.values().entrySet().stream()
                .map(parameter -> parameter.getKey() + "=" + escape(parameter.getValue().toString()))
                .collect(Collectors.joining("&", "?", ""));
    }

    /** Also escapes a segment of dots, so that no name can reach another route. */
    private static String escape(String text) {
        String escaped = URLEncoder.encode(wellFormed(text), UTF_8).replace("+", "%20");
        return escaped.equals(".") || escaped.equals("..") ? escaped.replace(".", "%2E") : escaped;
    }

    /** Refuses half of a surrogate pair, which Java would send as a question mark, so that two texts became one. */
    private static String wellFormed(String text) {
        if (!UTF_8.newEncoder().canEncode(text)) {
            throw TicketdException.invalid("a text holds half of a surrogate pair; was it cut in the middle of a character?");
        }
        return text;
    }
}
