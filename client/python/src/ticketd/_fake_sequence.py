"""A sequence of the fake cluster. Its methods take and return what the API does."""

import json
import re
from collections.abc import Mapping
from datetime import datetime, timezone
from typing import Any

from ._client import MADE_UP_KEY
from ._errors import Error, refusal

JSON = dict[str, Any]

DEFAULTS = {"start": 1, "step": 1, "max": 2**63 - 1, "max_block": 10_000_000, "partitioned": False, "retired": False}
FIELD = re.compile(r"\{partition\}|\{id(?::(\d+))?\}")


def refuse(status: int, code: str, detail: str) -> Error:
    return refusal(status, json.dumps({"code": code, "detail": detail}).encode())


class FakeSequence:
    def __init__(self, name: str, definition: Mapping[str, object]) -> None:
        self._config: JSON = {**DEFAULTS, **definition, "name": name}
        if "{" in FIELD.sub("", self._config.get("format", "")):
            raise NotImplementedError("the fake's formats have only {id} and {partition}: use ticketd dev --nodes 1")
        self._start: int = self._config["start"]
        self._next: dict[str, int] = {}  # of each partition; a plain sequence has the partition ""
        self._grants: dict[tuple[str, str], JSON] = {}  # by partition and key

    def describe(self) -> JSON:
        return {**self._config, "remaining": self._remaining("")}

    def block(self, size: int | None, partition: str, key: str | None) -> JSON:
        config = self._config
        if bool(partition) != config["partitioned"]:
            raise refuse(400, "invalid", "a partitioned sequence needs a partition, and any other takes none")
        if config.get("ledger") and (key is None or key.startswith(MADE_UP_KEY)):
            raise refuse(400, "invalid", "a sequence with a ledger needs your own idempotency key")
        if size is None:
            size = 1 if partition or config.get("ledger") else min(1000, config["max_block"])
        if not 1 <= size <= config["max_block"]:
            raise refuse(400, "invalid", f"the size must be from 1 to {config['max_block']}")
        if key is None:
            return self._grant(size, partition)
        if (partition, key) not in self._grants:
            self._grants[partition, key] = {**self._grant(size, partition), "key": key}
        grant = self._grants[partition, key]
        if grant["size"] != size:
            raise refuse(422, "key_mismatch", "the key was used with another size")
        return grant

    def ids(self, count: int) -> JSON:
        block = self.block(count, "", None)
        ids = range(block["first"], block["last"] + 1, block["step"])
        return {"ids": [str(i) for i in ids], "formatted": [self._show(i, "") or str(i) for i in ids]}

    def ledger(self, query: Mapping[str, str]) -> JSON:
        if not self._config.get("ledger"):
            raise refuse(400, "invalid", "the sequence keeps no ledger")
        if "partition" in query and query["partition"] not in self._next:
            raise refuse(404, "not_found", "the partition has never been used")
        rows = [row for row in self._grants.values() if _selects(query, row)]
        return {"grants": [row for row in rows if self._is_under(row["partition"] or "", query.get("prefix", ""))]}

    def _is_under(self, partition: str, prefix: str) -> bool:
        """A prefix counts only up to a separator, so `acme` does not reach `acme2`. Only a colon ends a tenant."""
        if not prefix or partition == prefix:
            return True
        in_tenant = prefix.count(":") < self._config.get("hidden_parts", 0)
        border = partition[len(prefix) - 1 : len(prefix) + 1]
        return partition.startswith(prefix) and (":" in border if in_tenant else not border.isalnum())

    def _remaining(self, partition: str) -> int:
        config = self._config
        first = self._next.get(partition, self._start)
        return int((config["max"] - first) // config["step"] + 1)

    def _grant(self, size: int, partition: str) -> JSON:
        if size > self._remaining(partition):
            raise refuse(409, "exhausted", f"fewer than {size} IDs are left")
        step = self._config["step"]
        first = self._next.get(partition, self._start)
        last = first + (size - 1) * step
        self._next[partition] = last + step
        return {
            "partition": partition or None,
            "first": first,
            "last": last,
            "step": step,
            "size": size,
            "first_formatted": self._show(first, partition),
            "last_formatted": self._show(last, partition),
            "time": datetime.now(timezone.utc).isoformat(timespec="microseconds"),
        }

    def _show(self, number: int, partition: str) -> str | None:
        if "format" not in self._config:
            return None
        shown = ":".join(partition.split(":")[self._config.get("hidden_parts", 0) :])

        def fill(field: re.Match[str]) -> str:
            return shown if field[0] == "{partition}" else str(number).zfill(int(field[1] or 0))

        return FIELD.sub(fill, self._config["format"])


def _selects(query: Mapping[str, str], row: JSON) -> bool:
    time = datetime.fromisoformat(row["time"])
    return (
        query.get("partition") in (None, row["partition"])
        and query.get("key") in (None, row["key"])
        and ("id" not in query or row["first"] <= int(query["id"]) <= row["last"])
        and ("since" not in query or time >= datetime.fromisoformat(query["since"]))
        and ("until" not in query or time < datetime.fromisoformat(query["until"]))
    )
