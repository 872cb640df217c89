from django.db import models
from ticketd.django import IDField


class Order(models.Model):
    id = IDField("orders")
    item = models.TextField()


class Gift(Order):
    pass


class Line(models.Model):
    order = models.ForeignKey(Order, models.CASCADE)
