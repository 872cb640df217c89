import jakarta.persistence.Entity;
import jakarta.persistence.GeneratedValue;
import jakarta.persistence.Id;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import org.hibernate.SessionFactory;
import org.hibernate.cfg.Configuration;

/** A Hibernate application that knows nothing of ticketd. It saves rows until its input ends. */
public final class App {
    /** By default its keys come from ticket_seq, 50 at a time, through the pooled optimiser. */
    @Entity(name = "ticket")
    public static class Ticket {
        @Id @GeneratedValue Long id;

        Ticket() {}
    }

    private App() {}

    public static void main(String[] args) throws InterruptedException {
        var env = System.getenv();
        var configuration = new Configuration()
                .addAnnotatedClass(Ticket.class)
                .setProperty("hibernate.connection.url",
                        "jdbc:postgresql://%s:%s/%s".formatted(env.get("PGHOST"), env.get("PGPORT"), env.get("PGDATABASE")))
                .setProperty("hibernate.connection.username", env.get("PGUSER"))
                .setProperty("hibernate.connection.password", env.get("PGPASSWORD"))
                .setProperty("hibernate.hbm2ddl.auto", "validate");
        Future<Boolean> inputEnded = CompletableFuture.supplyAsync(() -> new java.util.Scanner(System.in).hasNext());
        try (SessionFactory sessions = configuration.buildSessionFactory()) {
            while (!inputEnded.isDone()) {
                sessions.inTransaction(session -> {
                    for (int i = 0; i < 20; i++) {
                        session.persist(new Ticket());
                    }
                });
                Thread.sleep(20);
            }
        }
    }
}
