<?php
// What the programs for phpredis and Predis share. goredis/main.go says what they do.
declare(strict_types=1);

/** @return list<string> */
function sentinels(): array
{
    return explode(',', (string) getenv('SENTINELS'));
}

/**
 * Like many programs, it prints whatever it is given as a number. So a false would show as 0.
 *
 * @param callable(string, string): list<int> ...$ways each takes a number for the first key, or for both in order
 */
function countInvoices(callable ...$ways): never
{
    for ($turn = 0;; $turn++) {
        $keys = [sprintf('invoice:tenant%d:2026', $turn % 5), sprintf('invoice:tenant%d:2026', ($turn + 1) % 5)];
        try {
            foreach ($ways as $way) {
                foreach ($way(...$keys) as $i => $number) {
                    printf("%d %s %d\n", (int) (microtime(true) * 1000), $keys[$i], $number);
                }
            }
        } catch (Exception $error) {
            fprintf(STDERR, "error: %s\n", $error->getMessage());
        }
        usleep(10_000);
    }
}
