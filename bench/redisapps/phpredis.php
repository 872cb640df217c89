<?php
// Numbers invoices with phpredis. It leaves Sentinel to the program, which asks anew for each request, as a web page would.
declare(strict_types=1);

require __DIR__ . '/invoices.php';

function master(): Redis
{
    foreach (sentinels() as $address) {
        [$host, $port] = explode(':', $address);
        try {
            [$host, $port] = (new RedisSentinel($host, (int) $port, 0.25, null, 0, 0.25))->getMasterAddrByName('mymaster');
        } catch (RedisException) {
            continue;
        }
        $redis = new Redis();
        $redis->connect($host, (int) $port, 0.25, null, 0, 6);
        if (getenv('PASSWORD')) {
            $redis->auth(getenv('PASSWORD'));
        }
        return $redis;
    }
    throw new RedisException('no Sentinel answers');
}

countInvoices(
    fn (string $a, string $b): array => [master()->incr($a)],
    fn (string $a, string $b): array => master()->multi()->incr($a)->incr($b)->exec() ?: throw new RedisException('EXEC failed'),
    fn (string $a, string $b): array => master()->pipeline()->incr($a)->incr($b)->exec() ?: throw new RedisException('the pipeline failed'),
);
