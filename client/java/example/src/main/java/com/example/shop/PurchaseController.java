package com.example.shop;

import java.util.List;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

@RestController
class PurchaseController {
    private final Purchases purchases;

    PurchaseController(Purchases purchases) {
        this.purchases = purchases;
    }

    /** Try {@code curl -d items=tea,cake localhost:8080/purchases}. */
    @PostMapping("/purchases")
    List<Purchase> buy(@RequestParam List<String> items) {
        return purchases.saveAll(items.stream().map(Purchase::new).toList());
    }
}
