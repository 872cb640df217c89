package com.example.shop;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.github.ticketd.Client;
import io.github.ticketd.FakeCluster;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.data.jpa.test.autoconfigure.DataJpaTest;
import org.springframework.boot.test.context.TestConfiguration;
import org.springframework.context.annotation.Bean;

/** Needs no ticketd: a client of a fake cluster takes the place of the starter's. */
@DataJpaTest
class PurchasesTest {
    @TestConfiguration
    static class Fake {
        @Bean
        Client client() {
            return new FakeCluster().withSequence("demo").client();
        }
    }

    @Test
    void aPurchaseGetsItsId(@Autowired Purchases purchases) {
        assertEquals(1, purchases.saveAndFlush(new Purchase("tea")).getId());
    }
}
