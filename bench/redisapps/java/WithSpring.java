import java.util.List;
import java.util.Set;
import org.springframework.data.redis.connection.RedisSentinelConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.data.redis.support.atomic.RedisAtomicLong;

/** Numbers invoices with Spring Data Redis, at its default settings. */
final class WithSpring {
  private WithSpring() {}

  public static void main(String[] args) throws InterruptedException {
    var sentinels = new RedisSentinelConfiguration("mymaster", Set.copyOf(Invoices.SENTINELS));
    sentinels.setPassword(Invoices.PASSWORD);
    var connections = new LettuceConnectionFactory(sentinels);
    connections.afterPropertiesSet();
    var template = new StringRedisTemplate(connections);
    Invoices.count(
        (first, second) -> List.of(template.opsForValue().increment(first)),
        (first, second) -> List.of(new RedisAtomicLong(first, connections).incrementAndGet()));
  }
}
