package io.github.ticketd;

/**
 * A call failed. The usual failures have a subclass, so that they can be caught by type, as in
 * {@code catch (TicketdException.AliasTaken e)}. Any other is of this class, and is told by its {@link #code()}.
 */
public class TicketdException extends RuntimeException {
    private static final long serialVersionUID = 1;

    private final String code;
    private final int status;

    TicketdException(String code, int status, String message) {
        super(message);
        this.code = code;
        this.status = status;
    }

    /** Returns a stable name such as {@code not_found}. It is empty if something other than ticketd answered. */
    public String code() {
        return code;
    }

    /** Returns the HTTP status of a refusal, or 0 if no node refused the call. */
    public int status() {
        return status;
    }

    static TicketdException of(String code, int status, String detail) {
        return make(code, status, detail + " (" + code + ")");
    }

    /** Returns an exception like this one, with the stack of the thread that calls. */
    TicketdException copy() {
        return this instanceof ClientClosed ? new ClientClosed() : make(code, status, getMessage());
    }

    private static TicketdException make(String code, int status, String message) {
        return switch (code) {
            case "invalid" -> new Invalid(status, message);
            case "unauthorized" -> new Unauthorized(status, message);
            case "forbidden" -> new Forbidden(status, message);
            case "not_found" -> new NotFound(status, message);
            case "retired" -> new Retired(status, message);
            case "conflict" -> new Conflict(status, message);
            case "exhausted" -> new Exhausted(status, message);
            case "alias_taken" -> new AliasTaken(status, message);
            case "frozen" -> new Frozen(status, message);
            case "closed" -> new PartitionClosed(status, message);
            case "key_mismatch" -> new KeyMismatch(status, message);
            case "over_budget" -> new OverBudget(status, message);
            case "unavailable" -> new Unavailable(message);
            case "went_back" -> new WentBack(message);
            default -> new TicketdException(code, status, message);
        };
    }

    /** Refuses a parameter without asking a node. */
    static TicketdException invalid(String detail) {
        return of("invalid", 0, detail);
    }

    /** A parameter is bad. */
    public static final class Invalid extends TicketdException {
        private static final long serialVersionUID = 1;

        Invalid(int status, String message) {
            super("invalid", status, message);
        }
    }

    /** The token is missing or not valid. */
    public static final class Unauthorized extends TicketdException {
        private static final long serialVersionUID = 1;

        Unauthorized(int status, String message) {
            super("unauthorized", status, message);
        }
    }

    /** The token lacks this right. */
    public static final class Forbidden extends TicketdException {
        private static final long serialVersionUID = 1;

        Forbidden(int status, String message) {
            super("forbidden", status, message);
        }
    }

    /** There is no such generator. */
    public static final class NotFound extends TicketdException {
        private static final long serialVersionUID = 1;

        NotFound(int status, String message) {
            super("not_found", status, message);
        }
    }

    /** The generator was deleted. */
    public static final class Retired extends TicketdException {
        private static final long serialVersionUID = 1;

        Retired(int status, String message) {
            super("retired", status, message);
        }
    }

    /** The name has another definition. */
    public static final class Conflict extends TicketdException {
        private static final long serialVersionUID = 1;

        Conflict(int status, String message) {
            super("conflict", status, message);
        }
    }

    /** Too few IDs are left. */
    public static final class Exhausted extends TicketdException {
        private static final long serialVersionUID = 1;

        Exhausted(int status, String message) {
            super("exhausted", status, message);
        }
    }

    /** The alias is used. */
    public static final class AliasTaken extends TicketdException {
        private static final long serialVersionUID = 1;

        AliasTaken(int status, String message) {
            super("alias_taken", status, message);
        }
    }

    /** The sequence or code space is frozen. */
    public static final class Frozen extends TicketdException {
        private static final long serialVersionUID = 1;

        Frozen(int status, String message) {
            super("frozen", status, message);
        }
    }

    /** The partition lies under a prefix that was closed, so it takes no new grant. */
    public static final class PartitionClosed extends TicketdException {
        private static final long serialVersionUID = 1;

        PartitionClosed(int status, String message) {
            super("closed", status, message);
        }
    }

    /** The idempotency key was used with other parameters. */
    public static final class KeyMismatch extends TicketdException {
        private static final long serialVersionUID = 1;

        KeyMismatch(int status, String message) {
            super("key_mismatch", status, message);
        }
    }

    /** The token has used its budget of IDs, for now. */
    public static final class OverBudget extends TicketdException {
        private static final long serialVersionUID = 1;

        OverBudget(int status, String message) {
            super("over_budget", status, message);
        }
    }

    /** No node served the call in time, and nothing changed. */
    public static final class Unavailable extends TicketdException {
        private static final long serialVersionUID = 1;

        Unavailable(String message) {
            super("unavailable", 0, message);
        }
    }

    /** No answer came in time, and the call may have been applied. Repeat it with the same key. */
    public static final class OutcomeUnknown extends TicketdException {
        private static final long serialVersionUID = 1;

        OutcomeUnknown(String message) {
            super("outcome_unknown", 0, message);
        }
    }

    /** A counter was granted a block that is not above its last, so its IDs may be duplicates. */
    public static final class WentBack extends TicketdException {
        private static final long serialVersionUID = 1;

        WentBack(String message) {
            super("went_back", 0, message);
        }
    }

    /** The client is closed. */
    public static final class ClientClosed extends TicketdException {
        private static final long serialVersionUID = 1;

        ClientClosed() {
            super("closed", 0, "the client is closed");
        }
    }
}
