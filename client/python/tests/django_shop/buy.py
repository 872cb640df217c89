"""Inserts orders until its input ends, and prints the last ID after each round. Then it checks the table."""

import sys
import threading

import django
from django.core.management import call_command

django.setup()
call_command("migrate", verbosity=0)
Order = django.apps.apps.get_model("shop.Order")

reader = threading.Thread(target=sys.stdin.read, daemon=True)
reader.start()
inserted = []
while reader.is_alive():
    inserted.append(Order.objects.create(item="one").id)
    inserted += [order.id for order in Order.objects.bulk_create(Order(item="many") for _ in range(9))]
    print(inserted[-1], flush=True)
assert list(Order.objects.order_by("id").values_list("id", flat=True)) == inserted
