"""The shop's database is PostgreSQL if DATABASE_URL is set, and otherwise SQLite."""

import os
from urllib.parse import urlsplit

TICKETD_ADDR = os.environ.get("SHOP_NODES")

INSTALLED_APPS = ["shop"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.db"}}

if url := os.environ.get("DATABASE_URL"):
    server = urlsplit(url)
    DATABASES["default"] = {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": server.path[1:],
        "USER": server.username,
        "PASSWORD": server.password,
        "HOST": server.hostname,
        "PORT": server.port,
        "TEST": {"NAME": server.path[1:]},  # with --keepdb, since this user may create no other
    }
