package io.github.ticketd.hibernate;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.github.ticketd.Client;
import io.github.ticketd.FakeCluster;
import io.github.ticketd.SequenceConfig;
import io.github.ticketd.TicketdException;
import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.MappedSuperclass;
import java.io.Serializable;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicInteger;
import org.hibernate.SessionEventListener;
import org.hibernate.SessionFactory;
import org.hibernate.cfg.Configuration;
import org.hibernate.engine.spi.SessionFactoryImplementor;
import org.junit.jupiter.api.Test;

class TicketdIdTest {
    private final FakeCluster cluster = new FakeCluster().withSequence("orders");
    private final Client client = cluster.client();

    @Entity(name = "Purchase")
    static class Purchase {
        @Id @TicketdId("orders") Long id;
        String item;
    }

    @MappedSuperclass
    abstract static class Keyed<K extends Serializable> {
        @Id @TicketdId("small") K id;
    }

    @Entity(name = "Small")
    static class Small extends Keyed<Integer> {}

    @Entity(name = "Primitive")
    static class Primitive {
        @Id @TicketdId("from-zero") long id;
    }

    @Entity(name = "Named")
    static class Named {
        @Id @TicketdId("orders") String id;
    }

    @Entity(name = "Plain")
    static class Plain {
        @Id Long id;
    }

    private static Configuration database(Class<?> entity) {
        return new Configuration().addAnnotatedClass(entity)
                .setProperty("jakarta.persistence.jdbc.url", "jdbc:h2:mem:" + UUID.randomUUID())
                .setProperty("hibernate.hbm2ddl.auto", "create")
                .setProperty("hibernate.jdbc.batch_size", 50);
    }

    private SessionFactory open(Class<?> entity) {
        Configuration configuration = database(entity);
        configuration.getProperties().put(TicketdSettings.CLIENT, client);
        return configuration.buildSessionFactory();
    }

    @Test
    void idsComeAtPersistAndInsertsAreBatched() {
        AtomicInteger batches = new AtomicInteger();
        try (SessionFactory factory = open(Purchase.class)) {
            factory.inTransaction(session -> {
                session.addEventListeners(new SessionEventListener() {
                    private static final long serialVersionUID = 1;

                    @Override
                    public void jdbcExecuteBatchStart() {
                        batches.incrementAndGet();
                    }
                });
                for (long id = 1; id <= 200; id++) {
                    Purchase purchase = new Purchase();
                    session.persist(purchase);
                    assertEquals(id, purchase.id);
                }
            });
            assertEquals(4, batches.get());
        }
        assertEquals(201, client.counter("orders").next());
        client.sequence("orders"); // a client that was handed in is still open
    }

    @Test
    void aSavedEntityKeepsItsIdAndAStatelessSessionGetsOne() {
        try (SessionFactory factory = open(Purchase.class)) {
            Purchase saved = factory.fromTransaction(session -> session.merge(new Purchase()));
            saved.item = "tea";
            assertEquals(1, factory.fromTransaction(session -> session.merge(saved)).id);
            assertEquals(2L, factory.<Object>fromStatelessTransaction(session -> session.insert(new Purchase())));
        }
    }

    @Test
    void anIntegerNeverWraps() {
        client.ensureSequence("small", SequenceConfig.defaults().withStart(Integer.MAX_VALUE));
        try (SessionFactory factory = open(Small.class)) {
            assertEquals(Integer.MAX_VALUE, factory.fromTransaction(session -> session.merge(new Small())).id);
            assertFails("2147483648 does not fit", () -> factory.inTransaction(session -> session.persist(new Small())));
        }
    }

    @Test
    void aPrimitiveIdIsNeverZero() {
        client.ensureSequence("from-zero", SequenceConfig.defaults().withStart(0));
        try (SessionFactory factory = open(Primitive.class)) {
            Primitive entity = new Primitive();
            factory.inTransaction(session -> session.persist(entity));
            assertEquals(1, entity.id);
        }
    }

    @Test
    void itStartsInAnOutageAndThenFailsInserts() {
        cluster.setAvailable(false);
        try (SessionFactory factory = open(Purchase.class)) {
            assertThrows(TicketdException.Unavailable.class, () -> factory.inTransaction(session -> session.persist(new Purchase())));
        }
    }

    @Test
    void mistakesAreNamedAtTheStart() {
        assertFails("Named.id is a String", () -> open(Named.class));
        assertFails("bad address", () -> database(Purchase.class).setProperty(TicketdSettings.ADDR, "ftp://a").buildSessionFactory());
    }

    @Test
    void itsOwnClientIsClosedWithTheFactory() {
        Client own;
        try (SessionFactory factory = database(Purchase.class).setProperty(TicketdSettings.ADDR, "127.0.0.1:1").buildSessionFactory()) {
            own = factory.unwrap(SessionFactoryImplementor.class).getServiceRegistry().requireService(ClientService.class).client();
        }
        assertThrows(TicketdException.ClientClosed.class, () -> own.sequence("orders"));
    }

    @Test
    void aUnitWithoutTheAnnotationNeedsNoSettings() {
        try (SessionFactory factory = database(Plain.class).buildSessionFactory()) {
            assertTrue(factory.isOpen());
        }
    }

    private static void assertFails(String reason, Runnable action) {
        StringBuilder messages = new StringBuilder();
        for (Throwable e = assertThrows(RuntimeException.class, action::run); e != null; e = e.getCause()) {
            messages.append(e).append('\n');
        }
        assertTrue(messages.toString().contains(reason), messages.toString());
    }
}
