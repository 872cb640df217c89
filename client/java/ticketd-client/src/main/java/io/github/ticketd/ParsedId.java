package io.github.ticketd;

/**
 * What a formatted ID stands for.
 *
 * @param partition null unless the sequence is partitioned
 */
public record ParsedId(long id, String partition) {}
