package io.github.ticketd.spring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.ticketd.Client;
import io.github.ticketd.FakeCluster;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.health.contributor.Status;
import org.springframework.boot.ssl.DefaultSslBundleRegistry;
import org.springframework.boot.ssl.SslBundle;
import org.springframework.boot.ssl.SslBundles;
import org.springframework.boot.test.context.FilteredClassLoader;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.core.env.SystemEnvironmentPropertySource;

class TicketdAutoConfigurationTest {
    private final FakeCluster cluster = new FakeCluster();
    private final ApplicationContextRunner runner = new ApplicationContextRunner()
            .withInitializer(context -> context.getEnvironment().getPropertySources().remove("systemEnvironment"))
            .withConfiguration(AutoConfigurations.of(TicketdAutoConfiguration.class));

    @Test
    void itReadsTheCommandLinesVariables() {
        Map<String, Object> variables = Map.of("TICKETD_ADDR", "a:1, b:2", "TICKETD_TOKEN", "secret", "TICKETD_CA_CERT", "ca.pem");
        runner.withInitializer(context -> context.getEnvironment().getPropertySources()
                        .addFirst(new SystemEnvironmentPropertySource("systemEnvironment", variables)))
                .withBean(Client.class, cluster::client)
                .run(context -> {
                    TicketdProperties properties = context.getBean(TicketdProperties.class);
                    assertThat(properties).isEqualTo(new TicketdProperties(List.of("a:1", "b:2"), "secret", "ca.pem", null, null));
                    assertThat(properties.toString()).doesNotContain("secret");
                });
    }

    @Test
    void badSettingsStopTheStart() {
        runner.run(context -> assertThat(context).getFailure().hasMessageContaining("set ticketd.addr"));
        runner.withPropertyValues("ticketd.addr=a", "ticketd.ca-cert=missing.pem")
                .run(context -> assertThat(context).getFailure().hasMessageContaining("missing.pem"));
    }

    @Test
    void anSslBundleTurnsOnTls() throws IOException {
        try (ServerSocket silent = new ServerSocket(0, 1, InetAddress.getByName("127.0.0.1"))) {
            String address = "127.0.0.1:" + silent.getLocalPort();
            runner.withBean(SslBundles.class, () -> new DefaultSslBundleRegistry("ids", SslBundle.systemDefault()))
                    .withPropertyValues("ticketd.addr=" + address, "ticketd.ssl-bundle=ids", "ticketd.timeout=1s")
                    .run(context -> assertThatThrownBy(() -> context.getBean(Client.class).sequence("orders"))
                            .hasMessageContaining("https://" + address));
        }
    }

    @Test
    void healthFollowsTheCluster() {
        runner.withBean(Client.class, cluster::client).run(context -> {
            TicketdHealthIndicator indicator = context.getBean(TicketdHealthIndicator.class);
            assertThat(indicator.health().getStatus()).isEqualTo(Status.UP);
            cluster.setAvailable(false);
            assertThat(indicator.health().getStatus()).isEqualTo(Status.DOWN);
            assertThat(indicator.health().getDetails()).containsEntry("code", "unavailable");
        });
    }

    @Test
    void healthCanBeTurnedOff() {
        runner.withPropertyValues("ticketd.addr=a", "management.health.ticketd.enabled=false")
                .run(context -> assertThat(context).hasSingleBean(Client.class).doesNotHaveBean(TicketdHealthIndicator.class));
    }

    @Test
    void itNeedsNeitherHibernateNorActuator() {
        runner.withPropertyValues("ticketd.addr=a")
                .withClassLoader(new FilteredClassLoader("org.springframework.boot.hibernate", "org.springframework.boot.health"))
                .run(context -> assertThat(context).hasSingleBean(Client.class).doesNotHaveBean("ticketdHibernateProperties"));
    }
}
