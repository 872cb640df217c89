package io.github.ticketd;

/** An ID, and how its sequence's format shows it. */
public record FormattedId(long id, String formatted) {}
