package io.github.ticketd;

import java.time.Duration;
import java.util.List;

/**
 * One call of the HTTP API. Every one that this library makes is safe to repeat: at worst it burns IDs.
 *
 * @param path its segments, not yet escaped
 * @param parameters the query of a GET, and the body of any other method
 * @param key an idempotency key, or null
 * @param timeout null for the client's own
 */
record Request(String method, List<String> path, Fields parameters, String key, Duration timeout) {
    Request {
        if (path.contains("")) {
            throw TicketdException.invalid("a name or value is empty");
        }
        // HTTP would make two such keys one.
        if (key != null && (key.isEmpty() || key.startsWith(" ") || key.endsWith(" ") || key.chars().anyMatch(Character::isISOControl))) {
            throw TicketdException.invalid("an idempotency key cannot be empty, hold control characters, nor start or end with a space");
        }
    }

    static Request of(String method, String... path) {
        return new Request(method, List.of(path), Fields.of(), null, null);
    }

    Request with(Fields parameters) {
        return new Request(method, path, parameters, key, timeout);
    }

    Request withKey(String key) {
        return new Request(method, path, parameters, key, timeout);
    }

    Request withTimeout(Duration timeout) {
        return new Request(method, path, parameters, key, timeout);
    }

    boolean onlyReads() {
        return method.equals("GET");
    }

    /** Tells whether it is quicker to ask the leader than a follower. */
    boolean suitsLeader() {
        return !onlyReads() && path.get(path.size() - 1).equals("blocks");
    }
}
