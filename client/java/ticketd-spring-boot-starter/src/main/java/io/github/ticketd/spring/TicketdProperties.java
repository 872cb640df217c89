package io.github.ticketd.spring;

import java.time.Duration;
import java.util.List;
import org.springframework.boot.context.properties.ConfigurationProperties;

/**
 * The settings under {@code ticketd}. Spring also finds them in {@code TICKETD_ADDR}, {@code TICKETD_TOKEN} and
 * {@code TICKETD_CA_CERT}. Each may be null.
 *
 * @param addr every node's address
 * @param caCert the path of a PEM file of certificates to trust
 * @param sslBundle the name of one of Spring's SSL bundles, in place of caCert
 * @param timeout for each call, retries included
 */
@ConfigurationProperties("ticketd")
public record TicketdProperties(List<String> addr, String token, String caCert, String sslBundle, Duration timeout) {
    /** Leaves the token out. */
    @Override
    public String toString() {
        return "TicketdProperties[addr=" + addr + "]";
    }
}
