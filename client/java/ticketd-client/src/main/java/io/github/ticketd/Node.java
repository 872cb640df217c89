package io.github.ticketd;

import java.net.URI;
import java.net.URISyntaxException;
import java.security.NoSuchAlgorithmException;
import java.util.Locale;
import java.util.concurrent.BlockingDeque;
import java.util.concurrent.LinkedBlockingDeque;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.net.ssl.SSLContext;

/** An address, with the connections to it that are not in use. */
final class Node {
    private static final int DEFAULT_PORT = 7400;
    /** URI finds no host in a name with an underscore, which Docker allows. */
    private static final Pattern HOST_AND_PORT = Pattern.compile("(?:\\[([^\\]]+)]|([\\w.-]*))(?::([0-9]{1,5}))?");

    private final String host;
    private final int port;
    private final String prefix;
    private final SSLContext tls; // null for plain HTTP
    private final BlockingDeque<Connection> idle = new LinkedBlockingDeque<>(RemoteCluster.MAX_CALLS);
    private volatile boolean closed;

    /** Takes host:port or a URL. An address with no scheme means https if TLS is set up, that is, if givenTls is not null. */
    Node(String address, SSLContext givenTls) {
        if (address.contains("@")) { // it is not echoed, since it may hold a password
            throw new IllegalArgumentException("an address cannot hold a user or password: use a token");
        }
        boolean bare = !address.contains("://");
        URI url;
        try {
            url = new URI(bare ? (givenTls == null ? "http://" : "https://") + address : address);
        } catch (URISyntaxException e) {
            throw bad(address);
        }
        String scheme = String.valueOf(url.getScheme()).toLowerCase(Locale.ROOT);
        if (!scheme.matches("https?") || url.getRawAuthority() == null || url.getRawQuery() != null || url.getRawFragment() != null) {
            throw bad(address);
        }
        Matcher authority = HOST_AND_PORT.matcher(url.getRawAuthority());
        if (!authority.matches()) {
            throw bad(address);
        }
        boolean secure = scheme.equals("https");
        String name = authority.group(1) != null ? authority.group(1) : authority.group(2);
        int usualPort = secure ? 443 : 80;
        int defaultPort = bare ? DEFAULT_PORT : usualPort;
        host = name.isEmpty() ? "127.0.0.1" : name;
        port = authority.group(3) == null ? defaultPort : Integer.parseInt(authority.group(3));
        if (port < 1 || port > 65535) {
            throw bad(address);
        }
        prefix = url.getRawPath().replaceFirst("/+$", "");
        tls = secure ? orDefault(givenTls) : null;
    }

    /** Returns a connection for the caller alone. A new one is not yet connected. */
    Connection takeConnection() {
        for (Connection connection = idle.pollFirst(); connection != null; connection = idle.pollFirst()) {
            if (connection.isStillGood()) {
                return connection;
            }
            connection.close();
        }
        return new Connection(host, port, tls);
    }

    void keep(Connection connection) {
        boolean kept = idle.offerFirst(connection);
        if (!kept) {
            connection.close();
        }
        if (closed) {
            close();
        }
    }

    void close() {
        closed = true;
        for (Connection connection = idle.poll(); connection != null; connection = idle.poll()) {
            connection.close();
        }
    }

    String authority() {
        return (host.contains(":") ? "[" + host + "]" : host) + ":" + port;
    }

    /** Returns the path under which a proxy serves the API. It is usually empty. */
    String prefix() {
        return prefix;
    }

    @Override
    public String toString() {
        return (tls == null ? "http://" : "https://") + authority() + prefix;
    }

    private static SSLContext orDefault(SSLContext tls) {
        try {
            return tls != null ? tls : SSLContext.getDefault();
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException("this JVM cannot set up TLS", e);
        }
    }

    private static IllegalArgumentException bad(String address) {
        return new IllegalArgumentException("bad address \"" + address + "\": write host:port, or an http or https URL");
    }
}
