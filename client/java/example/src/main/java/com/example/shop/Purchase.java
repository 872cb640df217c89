package com.example.shop;

import io.github.ticketd.hibernate.TicketdId;
import jakarta.persistence.Entity;
import jakarta.persistence.Id;

/** One item that was bought. */
@Entity
public class Purchase {
    @Id @TicketdId("demo") private Long id;
    private String item;

    protected Purchase() {}

    Purchase(String item) {
        this.item = item;
    }

    public Long getId() {
        return id;
    }

    public String getItem() {
        return item;
    }
}
