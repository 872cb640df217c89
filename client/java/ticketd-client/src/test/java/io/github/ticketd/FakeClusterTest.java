package io.github.ticketd;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Instant;
import java.util.List;
import org.junit.jupiter.api.Test;

class FakeClusterTest {
    private final FakeCluster cluster = new FakeCluster().withSequence("orders").withCodeSpace("links").withSnowflake("posts");
    private final Client client = cluster.client();

    @Test
    void clientsShareItsSequences() {
        assertEquals(1, client.counter("orders").next());
        assertEquals(17, cluster.client().counter("orders").next());
        assertArrayEquals(new long[] {33, 34}, client.ids("orders", 2));
        assertThrows(TicketdException.NotFound.class, client.counter("odrers")::next);
    }

    @Test
    void aSequenceKeepsItsDefinitionAndEnds() {
        client.ensureSequence("top", SequenceConfig.defaults().withStart(Long.MAX_VALUE - 3).withStep(2));
        assertThrows(TicketdException.Conflict.class, () -> client.ensureSequence("top", SequenceConfig.defaults().withStep(3)));
        assertThrows(TicketdException.Exhausted.class, () -> client.block("top", 3));
        assertArrayEquals(new long[] {Long.MAX_VALUE - 3, Long.MAX_VALUE - 1}, client.block("top", 2).ids().toArray());
        assertEquals(0, client.sequence("top").remaining());
        assertEquals(Long.MAX_VALUE, client.ensureSequence("all", SequenceConfig.defaults().withStart(0)).remaining());
    }

    @Test
    void invoicesHaveKeysFormatsAndALedger() {
        SequenceConfig config = SequenceConfig.defaults().withPartitioned(true).withLedger(true).withFormat("{partition}-{id:3}");
        client.ensureSequence("invoices", config);
        BlockRequest request = BlockRequest.ofPartition("$a");
        assertEquals("$a-001", client.block("invoices", request.withKey("k1")).firstFormatted());
        assertEquals(1, client.block("invoices", BlockRequest.ofPartition("b:1").withKey("k1")).first());
        assertEquals(2, client.block("invoices", request.withKey("k2")).first());
        assertEquals(1, client.block("invoices", request.withKey("k1")).first());
        assertThrows(TicketdException.KeyMismatch.class, () -> client.block("invoices", request.withKey("k1").withSize(2)));
        assertThrows(TicketdException.Invalid.class, () -> client.block("invoices", request));

        LedgerFilter all = LedgerFilter.all();
        assertEquals(List.of("$a-001", "$a-002", "b:1-001"), numbers(all.withSince(Instant.EPOCH)));
        assertEquals(List.of("$a-001", "b:1-001"), numbers(all.withKey("k1")));
        assertEquals(List.of("$a-002"), numbers(all.withPartition("$a").withId(2)));
        assertEquals(List.of("b:1-001"), numbers(all.withPrefix("b")));
        client.block("invoices", BlockRequest.ofPartition("b:10").withKey("k1"));
        assertEquals(List.of("b:1-001"), numbers(all.withPrefix("b:1")));
        assertEquals(List.of(), numbers(all.withUntil(Instant.EPOCH)));
    }

    @Test
    void codesAndAliasesNeverMeet() {
        assertFalse(client.lookUpCode("links", "c000002").used());
        assertEquals("c000002", client.claimAlias("links", "c000002", "key"));
        assertEquals("c000002", client.claimAlias("links", "c000002", "key"));
        assertEquals(List.of("c000001", "c000003"), client.codes("links", 2));
        assertThrows(TicketdException.AliasTaken.class, () -> client.claimAlias("links", "c000001"));
        assertTrue(client.lookUpCode("links", "c000002").used());
    }

    @Test
    void snowflakesRise() {
        assertTrue(client.snowflakeIds("posts", 5000)[4999] < client.snowflakeIds("posts", 1)[0]);
    }

    @Test
    void whatItCannotImitateIsRefused() {
        SequenceConfig checked = SequenceConfig.defaults().withFormat("{id}{luhn}");
        assertThrows(UnsupportedOperationException.class, () -> client.ensureSequence("checked", checked));
        assertThrows(UnsupportedOperationException.class, () -> client.parse("orders", "1"));
    }

    private List<String> numbers(LedgerFilter filter) {
        return client.ledger("invoices", filter).map(LedgerRow::firstFormatted).toList();
    }
}
