package io.github.ticketd.spring;

import io.github.ticketd.Client;
import io.github.ticketd.TicketdException;
import java.time.Duration;
import org.springframework.boot.health.contributor.Health;
import org.springframework.boot.health.contributor.HealthIndicator;

/** Is up while the cluster can grant blocks and takes the application's token. */
public final class TicketdHealthIndicator implements HealthIndicator {
    /** It outlasts an election, and leaves time to pass two nodes that hang. */
    private static final Duration TIMEOUT = Duration.ofSeconds(2);

    private final Client client;

    /** Makes an indicator that asks through this client. */
    public TicketdHealthIndicator(Client client) {
        this.client = client;
    }

    @Override
    public Health health() {
        try {
            client.checkReady(TIMEOUT);
            return Health.up().build();
        } catch (TicketdException e) {
            return Health.down().withDetail("code", e.code()).withDetail("error", e.getMessage()).build();
        }
    }
}
