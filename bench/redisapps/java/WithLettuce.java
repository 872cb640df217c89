import io.lettuce.core.ClientOptions;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.StaticCredentialsProvider;
import io.lettuce.core.protocol.ProtocolVersion;
import java.util.List;

/** Numbers invoices with Lettuce in RESP2. WithSpring uses it in RESP3, which is its default. */
final class WithLettuce {
  private WithLettuce() {}

  public static void main(String[] args) throws InterruptedException {
    RedisURI uri = RedisURI.create("redis-sentinel://" + String.join(",", Invoices.SENTINELS) + "#mymaster");
    if (Invoices.PASSWORD != null) {
      uri.setCredentialsProvider(new StaticCredentialsProvider(null, Invoices.PASSWORD.toCharArray()));
    }
    try (RedisClient client = RedisClient.create(uri)) {
      client.setOptions(ClientOptions.builder().protocolVersion(ProtocolVersion.RESP2).build());
      var connection = client.connect();
      Invoices.count(
          (first, second) -> List.of(connection.sync().incr(first)),
          (first, second) -> {
            var replies = List.of(connection.async().incr(first), connection.async().incr(second));
            return List.of(replies.get(0).get(), replies.get(1).get());
          });
    }
  }
}
