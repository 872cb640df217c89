package io.github.ticketd;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Pattern;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;

/**
 * Gathers a client's settings. Get one from {@link Client#builder()}. A setting that is null is not set.
 *
 * <p>If it is given no addresses, it reads them from {@code TICKETD_ADDR}, and what else is not set from {@code TICKETD_TOKEN} and
 * {@code TICKETD_CA_CERT}. With addresses it reads none of them, so that one cluster's token is not sent to another.
 */
public final class ClientBuilder {
    private static final Duration DEFAULT_TIMEOUT = Duration.ofSeconds(15);
    private static final Pattern SEPARATORS = Pattern.compile("[,\\s]+");

    private final Map<String, String> environment;
    private String addresses;
    private String token;
    private Path caCert;
    private SSLContext sslContext;
    private Duration timeout;

    ClientBuilder(Map<String, String> environment) {
        this.environment = environment;
    }

    /** Names every node, each as host:port or a URL, with commas between them. */
    public ClientBuilder addresses(String addresses) {
        this.addresses = addresses;
        return this;
    }

    /** Sets the token that is sent with every request. */
    public ClientBuilder token(String token) {
        this.token = token;
        return this;
    }

    /** Trusts the certificates of a PEM file, instead of the JVM's. An address with no scheme then means https. */
    public ClientBuilder caCert(Path caCert) {
        this.caCert = caCert;
        return this;
    }

    /** Sets up TLS in any other way. An address with no scheme then means https. */
    public ClientBuilder sslContext(SSLContext sslContext) {
        this.sslContext = sslContext;
        return this;
    }

    /** Bounds each call, retries included. The default is 15 seconds. */
    public ClientBuilder timeout(Duration timeout) {
        this.timeout = timeout;
        return this;
    }

    /**
     * Returns a client. Nothing connects until its first call, so a program can start while the cluster is down.
     *
     * @throws IllegalArgumentException if a setting is bad
     */
    public Client build() {
        SSLContext tls = tls();
        List<Node> nodes = SEPARATORS.splitAsStream(orVariable(addresses, "TICKETD_ADDR"))
                .filter(address -> !address.isEmpty())
                .map(address -> new Node(address, tls))
                .toList();
        if (nodes.isEmpty()) {
            throw new IllegalArgumentException("no address given: name the nodes, such as 127.0.0.1:7400, or set TICKETD_ADDR");
        }
        String secret = orVariable(token, "TICKETD_TOKEN").strip();
        if (secret.chars().anyMatch(Character::isISOControl)) {
            throw new IllegalArgumentException("the token contains a line break or another control character");
        }
        Duration limit = Objects.requireNonNullElse(timeout, DEFAULT_TIMEOUT);
        if (limit.isNegative() || limit.isZero()) {
            throw new IllegalArgumentException("the timeout must be above zero, not " + limit);
        }
        return new Client(new RemoteCluster(nodes, secret, limit));
    }

    /** Returns an empty string for what is not set at all. */
    private String orVariable(String setting, String variable) {
        if (setting != null) {
            return setting;
        }
        return addresses == null ? environment.getOrDefault(variable, "") : "";
    }

    /** Returns null if TLS is not set up. */
    private SSLContext tls() {
        if (sslContext != null && caCert != null) {
            throw new IllegalArgumentException("give a CA's certificate or an SSLContext, not both");
        }
        if (sslContext != null) {
            return sslContext;
        }
        if (caCert != null) {
            return trusting(caCert);
        }
        String file = orVariable(null, "TICKETD_CA_CERT");
        return file.isEmpty() ? null : trusting(Path.of(file));
    }

    private static SSLContext trusting(Path file) {
        try (InputStream pem = Files.newInputStream(file)) {
            KeyStore trusted = KeyStore.getInstance(KeyStore.getDefaultType());
            trusted.load(null, null);
            for (Certificate certificate : CertificateFactory.getInstance("X.509").generateCertificates(pem)) {
                trusted.setCertificateEntry("ca" + trusted.size(), certificate);
            }
            if (trusted.size() == 0) {
                throw new CertificateException("it has none");
            }
            TrustManagerFactory trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
            trust.init(trusted);
            SSLContext context = SSLContext.getInstance("TLS");
            context.init(null, trust.getTrustManagers(), null);
            return context;
        } catch (IOException | GeneralSecurityException e) {
            throw new IllegalArgumentException(file + " must be a PEM file of certificates, and nothing else: " + e, e);
        }
    }
}
