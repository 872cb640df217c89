"""A primary key for Django that takes its values from ticketd.

    class Order(models.Model):
        id = ticketd.django.IDField("orders")

The settings TICKETD_ADDR, TICKETD_TOKEN and TICKETD_CA_CERT name the cluster. Without TICKETD_ADDR,
the environment's variables of those names do. TICKETD_CLIENT, if set, is a `Client` to use instead.
"""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.core.signals import setting_changed
from django.db import IntegrityError, models
from django.db.models.signals import pre_save
from django.dispatch import receiver

from ._client import Client

__all__ = ["IDField", "client"]

if TYPE_CHECKING:
    _BigIntegerField = models.BigIntegerField[int | None, int]
else:
    _BigIntegerField = models.BigIntegerField  # it is generic only in django-stubs


@functools.cache
def client() -> Client:
    """Return the client that the settings describe. It is made at its first use, so migrations need no cluster."""
    given: Client | None = getattr(settings, "TICKETD_CLIENT", None)
    return given or Client(
        getattr(settings, "TICKETD_ADDR", None),
        token=getattr(settings, "TICKETD_TOKEN", None),
        ca_cert=getattr(settings, "TICKETD_CA_CERT", None),
    )


class IDField(_BigIntegerField):
    """A 64-bit primary key from a sequence. A row that has none gets it at `save` or `bulk_create`.

    A new row is always an INSERT. If its ID is in the table already, that fails with `IntegrityError`.
    """

    non_db_attrs = (*models.BigIntegerField.non_db_attrs, "sequence")  # to change it alters no column

    def __init__(self, sequence: str, *, primary_key: bool = True, **options: Any) -> None:  # noqa: ANN401
        if not primary_key:
            raise ValueError("an IDField is always its model's primary key")
        self.sequence = sequence
        super().__init__(primary_key=True, editable=False, blank=True, **options)

    def deconstruct(self) -> tuple[str, str, Sequence[Any], dict[str, Any]]:
        name, path, args, options = super().deconstruct()
        for implied in ("primary_key", "editable", "blank"):
            del options[implied]
        return name, path, args, {"sequence": self.sequence, **options}

    def has_default(self) -> bool:
        """Only for a key with a default does Django insert a new row without first trying an UPDATE."""
        return True

    def get_default(self) -> None:
        """An instance that is never saved, such as a blank form's, takes no ID."""

    def get_pk_value_on_save(self, instance: models.Model) -> int:
        instance._state.adding = True  # so is a copy of a row, made by setting its key to None
        return client().counter(self.sequence).next()


@receiver(pre_save)
def _key_a_fixtures_row(instance: models.Model, raw: bool, using: str, **_: object) -> None:
    """`loaddata` tries an UPDATE first whatever the field says, so a row with no key needs one that is free."""
    field = instance._meta.pk
    if raw and isinstance(field, IDField) and instance.pk is None:
        key = field.get_pk_value_on_save(instance)
        if type(instance)._base_manager.using(using).filter(pk=key).exists():
            raise IntegrityError(
                f"the ID {key} is in use: advance the sequence {field.sequence!r} past the table's IDs"
            )
        instance.pk = key


@receiver(setting_changed)
def _forget_the_client(setting: str, **_: object) -> None:
    if setting.startswith("TICKETD_"):
        client.cache_clear()
