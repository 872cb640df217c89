"""Run `django-admin makemigrations shop` first."""

from django import forms
from django.core import serializers
from django.core.management import call_command
from django.db import IntegrityError, connection, models, transaction
from django.test import TestCase, TransactionTestCase, override_settings
from django.test.utils import CaptureQueriesContext, isolate_apps
from ticketd import UnavailableError
from ticketd.django import IDField
from ticketd.testing import FakeCluster

from .models import Gift, Line, Order


class WithFake:
    def setUp(self):
        self.cluster = FakeCluster("orders")
        settings = override_settings(TICKETD_CLIENT=self.cluster.client())
        settings.enable()
        self.addCleanup(settings.disable)


class IDFieldTest(WithFake, TestCase):
    def test_migrations_settle(self):
        call_command("makemigrations", "shop", check=True, dry_run=True, verbosity=0)

    def test_a_new_row_is_one_insert(self):
        order = Order(item="tea")
        with CaptureQueriesContext(connection) as queries:
            order.save()
        self.assertEqual([query["sql"].split()[0] for query in queries], ["INSERT"])
        order.item = "coffee"
        order.save()
        self.assertEqual(list(Order.objects.values_list()), [(1, "coffee")])

    def test_bulk_create_gives_each_row_its_id(self):
        orders = Order.objects.bulk_create([Order(item=str(i)) for i in range(100)] + [Order(id=500)])
        self.assertEqual([order.id for order in orders], [*range(1, 101), 500])
        Line.objects.bulk_create(Line(order=order) for order in orders)
        self.assertEqual(Line.objects.get(order__item="7").order_id, 8)

    def test_a_child_model_takes_its_parents_id(self):
        self.assertEqual(Gift.objects.create().pk, Order.objects.get().id)

    def test_a_sequence_that_is_behind_the_table_overwrites_nothing(self):
        Order.objects.bulk_create(Order(id=i, item="old") for i in range(1, 10))
        copy = Order.objects.get(id=9)
        copy.id, copy.item = None, "new"
        [loaded] = serializers.deserialize("json", '[{"model": "shop.order", "fields": {"item": "new"}}]')
        for row in (Order(item="new"), Order(id=9, item="new"), Gift(item="new"), copy, loaded):
            with self.subTest(row=row), self.assertRaises(IntegrityError), transaction.atomic():
                row.save()
        self.assertFalse(Order.objects.filter(item="new").exists())

    def test_a_fixture_may_leave_the_id_out(self):
        row = {"model": "shop.order", "fields": {}}
        for loaded in serializers.deserialize("python", [row, {**row, "pk": 7}]):
            loaded.save()
        self.assertEqual(sorted(Order.objects.values_list("id", flat=True)), [1, 7])

    def test_only_a_save_needs_the_cluster(self):
        self.cluster.available = False
        form = forms.modelform_factory(Order, fields="__all__")({"item": "tea"})
        self.assertTrue(form.is_valid())
        form.instance.full_clean()
        self.assertRaises(UnavailableError, form.save)


class AdoptionTest(WithFake, TransactionTestCase):
    @isolate_apps("shop")
    def test_a_table_moves_from_the_databases_own_counter(self):
        class Before(models.Model):
            class Meta:
                db_table = "adopted"

        class After(models.Model):
            id = IDField("orders")

            class Meta:
                db_table = "adopted"

        with connection.schema_editor() as editor:
            editor.create_model(Before)
        Before.objects.create(id=50)
        with connection.schema_editor() as editor:
            editor.alter_field(Before, Before._meta.pk, After._meta.pk)
        After.objects.create()
        self.assertEqual(sorted(After.objects.values_list("id", flat=True)), [1, 50])
