import java.util.List;
import java.util.Set;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.JedisSentinelPool;
import redis.clients.jedis.Pipeline;
import redis.clients.jedis.Transaction;

/** Numbers invoices with Jedis, at its default settings. */
final class WithJedis {
  private WithJedis() {}

  public static void main(String[] args) throws InterruptedException {
    try (var pool = new JedisSentinelPool("mymaster", Set.copyOf(Invoices.SENTINELS), Invoices.PASSWORD)) {
      Invoices.count(
          (first, second) -> {
            try (Jedis redis = pool.getResource()) {
              return List.of(redis.incr(first));
            }
          },
          (first, second) -> {
            try (Jedis redis = pool.getResource()) {
              Transaction transaction = redis.multi();
              transaction.incr(first);
              transaction.incr(second);
              return transaction.exec();
            }
          },
          (first, second) -> {
            try (Jedis redis = pool.getResource()) {
              Pipeline pipeline = redis.pipelined();
              pipeline.incr(first);
              pipeline.incr(second);
              return pipeline.syncAndReturnAll();
            }
          });
    }
  }
}
