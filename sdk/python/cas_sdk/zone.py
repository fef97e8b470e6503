"""The user's time zone. Without it, `datetime` knows only UTC. It needs no right."""

import time
from datetime import datetime, timedelta, timezone

from wit_world.imports import zone as _wit

from ._host import require_connection


def local(timestamp: float | None = None) -> datetime:
    """Returns a Unix time, or else the present, as the user's clock shows it."""
    require_connection()
    seconds = time.time() if timestamp is None else timestamp
    # Python refuses a time that is out of range before the bindings can trap on it.
    moment = datetime.fromtimestamp(seconds, timezone(timedelta()))
    return moment.astimezone(timezone(timedelta(seconds=_wit.utc_offset(int(seconds)))))
