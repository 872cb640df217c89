"""A ledger's filters and rows, as the API writes them."""

from collections.abc import Mapping
from datetime import datetime, timezone

from ._errors import InvalidError
from ._values import LedgerRow

LARGEST_PAGE = 1000


def ledger_query(**filters: str | int | datetime | None) -> dict[str, str]:
    """Return the query for the first page. A filter that is None selects all."""
    query = {"limit": str(LARGEST_PAGE)}
    for name, value in filters.items():
        if value == "":  # a tenant's name that is missing must not select every tenant's rows
            raise InvalidError(f"the filter {name} is empty")
        if isinstance(value, datetime):
            if value.utcoffset() is None:
                raise InvalidError(f"the filter {name} has no time zone: give it one, such as timezone.utc")
            query[name] = value.astimezone(timezone.utc).isoformat()
        elif value is not None:
            query[name] = str(value)
    return query


def ledger_row(row: Mapping[str, str]) -> LedgerRow:
    return LedgerRow(
        partition=row.get("partition"),
        first=int(row["first"]),
        last=int(row["last"]),
        first_formatted=row.get("first_formatted"),
        last_formatted=row.get("last_formatted"),
        key=row.get("key"),
        skipped=row.get("skipped"),
        time=datetime.strptime(row["time"], "%Y-%m-%dT%H:%M:%S.%f%z"),
    )
