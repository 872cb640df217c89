"""A Django application that knows nothing of ticketd. libpq's variables name its database.

With no argument it saves rows until its input ends. "migrate" makes its table, and "loaddata FILE" is Django's own.
"""

import os
import select
import sys

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction

settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}},
    INSTALLED_APPS=["shop"],
    DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
)
django.setup()


def main() -> None:
    from shop.models import Order

    if sys.argv[1:] == ["migrate"]:
        with connection.schema_editor() as editor:
            editor.create_model(Order)
    elif sys.argv[1:]:
        call_command(*sys.argv[1:])
    else:
        while not select.select([sys.stdin], [], [], 0.02)[0]:
            with transaction.atomic():
                Order.objects.create(note="one")
                Order.objects.bulk_create(Order(note="bulk") for _ in range(5))


main()
