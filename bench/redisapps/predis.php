<?php
// Numbers invoices with Predis. Its first command is a read, for which Predis looks for a replica.
declare(strict_types=1);

require __DIR__ . '/invoices.php';
require 'Predis/autoload.php';

$redis = new Predis\Client(array_map(fn (string $address): string => "tcp://$address", sentinels()), [
    'replication' => 'sentinel',
    'service' => 'mymaster',
    'parameters' => getenv('PASSWORD') ? ['password' => getenv('PASSWORD')] : [],
]);
$redis->getConnection()->setUpdateSentinels(true);
$redis->get('invoice:tenant0:2026');

countInvoices(
    fn (string $a, string $b): array => [$redis->incr($a)],
    fn (string $a, string $b): array => $redis->pipeline()->incr($a)->incr($b)->execute(),
);
