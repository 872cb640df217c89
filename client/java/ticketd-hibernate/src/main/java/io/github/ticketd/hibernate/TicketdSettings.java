package io.github.ticketd.hibernate;

/**
 * The names of the properties that tell Hibernate where ticketd is, as in {@code persistence.xml}. The Spring Boot starter sets
 * {@link #CLIENT} itself. With neither that nor {@link #ADDR}, the settings are those in {@code TICKETD_ADDR}, {@code TICKETD_TOKEN}
 * and {@code TICKETD_CA_CERT}.
 */
public final class TicketdSettings {
    /** A {@link io.github.ticketd.Client} to use, in place of the other settings. Whoever made it closes it. */
    public static final String CLIENT = "ticketd.client";
    /** The nodes' addresses, with commas between them. */
    public static final String ADDR = "ticketd.addr";
    /** The token to send. */
    public static final String TOKEN = "ticketd.token";
    /** The path of a PEM file of certificates to trust. */
    public static final String CA_CERT = "ticketd.ca-cert";

    private TicketdSettings() {}
}
