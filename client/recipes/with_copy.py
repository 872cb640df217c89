"""The recipe for COPY in docs/orms.md. The sequence `orders` has a step of 2, and a max_block of 1,000."""

import itertools
import os

import psycopg
import ticketd

client = ticketd.Client()
items = (f"item {i}" for i in range(2500))

with psycopg.connect(os.environ["DATABASE_URL"]) as connection, connection.cursor() as cursor:
    cursor.execute("CREATE TABLE orders (id bigint PRIMARY KEY, item text)")

    with cursor.copy("COPY orders (id, item) FROM STDIN") as copy:
        for batch in itertools.batched(items, 1000):
            for row in zip(client.block("orders", len(batch)), batch, strict=True):
                copy.write_row(row)

    ids = [row[0] for row in cursor.execute("SELECT id FROM orders ORDER BY id")]
    assert ids == list(range(2**53 + 1, 2**53 + 5000, 2))
    assert client.block("orders", 1).first == ids[-1] + 2  # none was burned
