package io.github.ticketd.spring;

import io.github.ticketd.Client;
import io.github.ticketd.ClientBuilder;
import io.github.ticketd.hibernate.TicketdSettings;
import java.nio.file.Path;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.health.autoconfigure.contributor.ConditionalOnEnabledHealthIndicator;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.boot.hibernate.autoconfigure.HibernatePropertiesCustomizer;
import org.springframework.boot.ssl.SslBundles;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.util.ObjectUtils;
import org.springframework.util.StringUtils;

/** Makes a {@link Client}, unless the application has one, and hands it to Hibernate and to the health endpoint if they are there. */
@AutoConfiguration
@EnableConfigurationProperties(TicketdProperties.class)
public final class TicketdAutoConfiguration {
    @Bean
    @ConditionalOnMissingBean
    Client ticketdClient(TicketdProperties properties, ObjectProvider<SslBundles> bundles) {
        if (ObjectUtils.isEmpty(properties.addr())) {
            throw new IllegalStateException("set ticketd.addr to the addresses of ticketd's nodes, such as 127.0.0.1:7400");
        }
        ClientBuilder builder = Client.builder()
                .addresses(String.join(",", properties.addr()))
                .token(properties.token())
                .timeout(properties.timeout());
        if (StringUtils.hasText(properties.caCert())) {
            builder.caCert(Path.of(properties.caCert().strip()));
        }
        if (StringUtils.hasText(properties.sslBundle())) {
            builder.sslContext(bundles.getObject().getBundle(properties.sslBundle()).createSslContext());
        }
        return builder.build();
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(HibernatePropertiesCustomizer.class)
    static class ForHibernate {
        @Bean
        HibernatePropertiesCustomizer ticketdHibernateProperties(Client client) {
            return properties -> properties.putIfAbsent(TicketdSettings.CLIENT, client);
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(HealthIndicator.class)
    static class ForHealth {
        @Bean
        @ConditionalOnEnabledHealthIndicator("ticketd")
        @ConditionalOnMissingBean(name = "ticketdHealthIndicator")
        TicketdHealthIndicator ticketdHealthIndicator(Client client) {
            return new TicketdHealthIndicator(client);
        }
    }
}
