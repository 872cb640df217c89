package io.github.ticketd;

/**
 * The answer to a lookup of a code or an alias.
 *
 * @param canonical the form to store and compare
 * @param valid whether the code has the space's form and check character; null until the cluster has been upgraded from format 1
 */
public record CodeStatus(String code, String canonical, boolean used, Boolean valid) {
    static CodeStatus read(Fields reply) {
        Boolean valid = reply.has("valid") ? reply.flag("valid") : null;
        return new CodeStatus(reply.text("code"), reply.text("canonical"), reply.flag("used"), valid);
    }
}
