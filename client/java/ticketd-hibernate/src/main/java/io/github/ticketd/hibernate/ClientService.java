package io.github.ticketd.hibernate;

import io.github.ticketd.Client;
import java.nio.file.Path;
import java.util.Map;
import java.util.Objects;
import org.hibernate.boot.registry.StandardServiceInitiator;
import org.hibernate.boot.registry.StandardServiceRegistryBuilder;
import org.hibernate.service.Service;
import org.hibernate.service.spi.ServiceContributor;
import org.hibernate.service.spi.ServiceRegistryImplementor;
import org.hibernate.service.spi.Stoppable;

/** Holds the one client that all entities of a persistence unit share. Hibernate starts it for the first {@link TicketdId}. */
public final class ClientService implements Service, Stoppable {
    private static final long serialVersionUID = 1;

    private final transient Client client;
    private final boolean owned;

    private ClientService(Map<String, Object> settings) {
        Object given = settings.get(TicketdSettings.CLIENT);
        if (given != null && !(given instanceof Client)) {
            throw new IllegalArgumentException(TicketdSettings.CLIENT + " must be a Client; addresses go in " + TicketdSettings.ADDR);
        }
        owned = given == null;
        client = owned ? connect(settings) : (Client) given;
    }

    Client client() {
        return client;
    }

    @Override
    public void stop() {
        if (owned) {
            client.close();
        }
    }

    private static Client connect(Map<String, Object> settings) {
        String caCert = Objects.toString(settings.get(TicketdSettings.CA_CERT), "");
        return Client.builder()
                .addresses(Objects.toString(settings.get(TicketdSettings.ADDR), null))
                .token(Objects.toString(settings.get(TicketdSettings.TOKEN), null))
                .caCert(caCert.isBlank() ? null : Path.of(caCert.strip()))
                .build();
    }

    /** Tells Hibernate of the service. It is listed in META-INF/services. */
    public static final class Contributor implements ServiceContributor, StandardServiceInitiator<ClientService> {
        @Override
        public void contribute(StandardServiceRegistryBuilder registry) {
            registry.addInitiator(this);
        }

        @Override
        public Class<ClientService> getServiceInitiated() {
            return ClientService.class;
        }

        @Override
        public ClientService initiateService(Map<String, Object> settings, ServiceRegistryImplementor registry) {
            return new ClientService(settings);
        }
    }
}
