package io.github.ticketd;

import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.SocketChannel;
import java.util.concurrent.TimeUnit;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLException;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocket;

/**
 * A socket to one node. One thread at a time uses it, and any may close it.
 *
 * <p>The JDK's HttpClient cannot do this job. It writes headers as ASCII, so two idempotency keys that differ only in other letters
 * would become one. Nor does it tell whether a request that timed out had been sent.
 */
final class Connection {
    private static final int CONNECT_MILLIS = 3000;
    /** It outlasts the 5 s for which a healthy node may hold a request. */
    private static final int READ_MILLIS = 7000;
    private static final long MAX_IDLE_NANOS = TimeUnit.SECONDS.toNanos(50);

    private final String host;
    private final int port;
    private final SSLContext tls; // null for plain HTTP
    private volatile SocketChannel channel;
    private volatile boolean closed;
    private InputStream in;
    private OutputStream out;
    private long lastUsed;

    Connection(String host, int port, SSLContext tls) {
        this.host = host;
        this.port = port;
        this.tls = tls;
    }

    /** Tells whether a handshake failed for a lasting reason, such as a certificate that is not trusted, and was not just cut off. */
    static boolean isTlsRefusal(Exception error) {
        Throwable cause = error;
        while (cause instanceof SSLException) {
            cause = cause.getCause();
        }
        return error instanceof SSLException && !(cause instanceof IOException);
    }

    /** Connects, unless that has been done. */
    void connectOnce() throws IOException {
        if (out != null) {
            return;
        }
        Socket socket = dial();
        socket.setTcpNoDelay(true);
        if (tls != null) {
            socket = shakeHands(socket);
        }
        socket.setSoTimeout(READ_MILLIS);
        in = new BufferedInputStream(socket.getInputStream());
        out = socket.getOutputStream();
    }

    HttpReply ask(byte[] request) throws IOException {
        out.write(request);
        HttpReply reply = HttpReply.read(in);
        lastUsed = System.nanoTime();
        return reply;
    }

    /** Checks a connection that was idle. It has something to read only if the node has hung up. */
    boolean isStillGood() {
        try {
            channel.configureBlocking(false);
            int unread = channel.read(ByteBuffer.allocate(1));
            channel.configureBlocking(true);
            return unread == 0 && in.available() == 0 && System.nanoTime() - lastUsed < MAX_IDLE_NANOS;
        } catch (IOException e) {
            return false;
        }
    }

    /** Closes the socket beneath TLS, since a farewell in TLS could wait on a node that hangs. */
    void close() {
        closed = true;
        try {
            if (channel != null) {
                channel.close();
            }
        } catch (IOException ignored) {
            // Nothing more is wanted from this socket.
        }
    }

    /** Tries each of the host's addresses, as localhost may have two and a node may listen on one. */
    private Socket dial() throws IOException {
        IOException failure = new UnknownHostException(host);
        for (InetAddress address : InetAddress.getAllByName(host)) {
            channel = SocketChannel.open();
            if (closed) {
                throw new ClosedChannelException();
            }
            try {
                channel.socket().connect(new InetSocketAddress(address, port), CONNECT_MILLIS);
                return channel.socket();
            } catch (IOException e) {
                channel.close();
                failure = e;
            }
        }
        throw failure;
    }

    private Socket shakeHands(Socket plain) throws IOException {
        SSLSocket socket = (SSLSocket) tls.getSocketFactory().createSocket(plain, host, port, true);
        SSLParameters parameters = socket.getSSLParameters();
        parameters.setEndpointIdentificationAlgorithm("HTTPS"); // without it, a certificate for any host would do
        socket.setSSLParameters(parameters);
        socket.setSoTimeout(CONNECT_MILLIS);
        socket.startHandshake();
        return socket;
    }
}
