// The recipe for GORM in docs/orms.md. The sequence "orders" starts past 2^53.
package main

import (
	"log"
	"os"

	"gorm.io/driver/postgres"
	"gorm.io/gorm"

	"github.com/ticketd/ticketd/client"
)

var ids *client.Client

// Order takes its ID from ticketd.
type Order struct {
	ID   int64 `gorm:"primaryKey;autoIncrement:false"`
	Item string
}

// BeforeCreate gives a new order its ID.
func (o *Order) BeforeCreate(tx *gorm.DB) (err error) {
	if o.ID == 0 {
		o.ID, err = ids.Counter("orders").Next(tx.Statement.Context)
	}
	return err
}

// Line belongs to an order.
type Line struct {
	ID      int64
	OrderID int64
	Order   Order
}

func main() {
	var err error
	ids, err = client.New(nil)
	check(err)
	db, err := gorm.Open(postgres.Open(os.Getenv("DATABASE_URL")))
	check(err)
	check(db.AutoMigrate(&Order{}, &Line{}))

	order := Order{Item: "tea"}
	check(db.Create(&order).Error)
	check(db.CreateInBatches(make([]Order, 100), 30).Error)
	line := Line{Order: order}
	check(db.Create(&line).Error) // this runs the order's hook again

	var count int64
	check(db.Model(&Order{}).Where("id >= ?", order.ID).Count(&count).Error)
	if order.ID != 1<<53+1 || line.OrderID != order.ID || count != 101 {
		log.Fatalf("the first order is %d, its line has %d, and there are %d orders", order.ID, line.OrderID, count)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
