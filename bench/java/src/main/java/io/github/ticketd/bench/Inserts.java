package io.github.ticketd.bench;

import com.zaxxer.hikari.HikariDataSource;
import io.github.ticketd.hibernate.TicketdId;
import io.github.ticketd.hibernate.TicketdSettings;
import jakarta.persistence.Entity;
import jakarta.persistence.GeneratedValue;
import jakarta.persistence.GenerationType;
import jakarta.persistence.Id;
import java.util.Locale;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.hibernate.SessionFactory;
import org.hibernate.cfg.Configuration;

/** Inserts rows through Hibernate, for the suite "java": Inserts ticketd|sequence ADDRESSES JDBC_URL SECONDS. */
public final class Inserts {
    private static final int BATCH_SIZE = 50;
    private static final int ROWS_PER_TRANSACTION = 1000;

    @Entity(name = "Item")
    static class FromTicketd {
        @Id @TicketdId("items") Long id;
        String name = "tea";
    }

    /** By default Hibernate's pooled optimiser takes 50 IDs at a time. */
    @Entity(name = "Item")
    static class FromSequence {
        @Id @GeneratedValue(strategy = GenerationType.SEQUENCE) Long id;
        String name = "tea";
    }

    private Inserts() {}

    public static void main(String[] args) {
        Supplier<Object> entity = args[0].equals("ticketd") ? FromTicketd::new : FromSequence::new;
        long nanos = (long) (Double.parseDouble(args[3]) * 1e9);
        Configuration configuration = new Configuration().addAnnotatedClass(entity.get().getClass())
                .setProperty(TicketdSettings.ADDR, args[1])
                .setProperty("hibernate.hbm2ddl.auto", "create-drop")
                .setProperty("hibernate.jdbc.batch_size", BATCH_SIZE);
        configuration.getProperties().put("jakarta.persistence.nonJtaDataSource", pool(args[2]));
        try (SessionFactory factory = configuration.buildSessionFactory()) {
            long warmUp = insert(factory, entity, 2 * nanos); // for the JIT compiler
            long began = System.nanoTime();
            long rows = insert(factory, entity, nanos);
            double seconds = (System.nanoTime() - began) / 1e9;
            long stored = factory.fromSession(session -> session.createQuery("select count(*) from Item", Long.class).getSingleResult());
            if (stored != warmUp + rows) {
                throw new IllegalStateException("the table has " + stored + " rows, not " + (warmUp + rows));
            }
            System.out.printf(Locale.ROOT, "%f%n", rows / seconds);
        }
    }

    static DataSource pool(String url) {
        HikariDataSource pool = new HikariDataSource();
        pool.setJdbcUrl(url);
        pool.setMaximumPoolSize(2);
        return pool;
    }

    /** Returns how many rows it inserted. */
    private static long insert(SessionFactory factory, Supplier<Object> entity, long nanos) {
        long rows = 0;
        for (long end = System.nanoTime() + nanos; end - System.nanoTime() > 0; rows += ROWS_PER_TRANSACTION) {
            factory.inTransaction(session -> {
                for (int i = 0; i < ROWS_PER_TRANSACTION; i++) {
                    session.persist(entity.get());
                }
            });
        }
        return rows;
    }
}
