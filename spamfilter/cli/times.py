"""Times as people type and read them, in the local zone."""

import re
import time
from datetime import datetime, timedelta

import click

_AGO = re.compile(r"(\d{1,6}) ?(?=([smhdw]))(?:[smhdw]|(?:sec|second|min|minute|hour|day|week)s?)(?: ago)?")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_DAYS_BACK = {"today": 0, "yesterday": 1}


class When(click.ParamType):  # type: ignore[type-arg]
    name = "time"

    def __init__(self, is_end: bool = False) -> None:
        self._is_end = is_end  # a day alone then means all of it

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text, today = value.strip().lower(), datetime.now().date()
        if ago := _AGO.fullmatch(text):
            return time.time() - int(ago[1]) * _SECONDS[ago[2]]
        text = re.sub(r"^(?=\d\d?:)", "today ", text)
        text = re.sub("today|yesterday", lambda day: str(today - timedelta(_DAYS_BACK[day[0]])), text)
        text += " 23:59:59.999999" * (self._is_end and len(text) == len("2027-01-31"))
        try:
            return datetime.fromisoformat(
                re.sub(r" (\d:)", r" 0\1", text.replace("/", "-")).upper()
            ).timestamp()
        except (ValueError, OverflowError):
            self.fail(f"{value!r} is not a time like 2h, 3d, 10:15, 2027-01-31 or '2027-01-31 10:15'")


since_option = click.option("--since", type=When(), help="From this time on: 2h, 3d, 10:15 or 2027-01-31.")


def shown(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))


def iso(moment: float) -> str:
    return datetime.fromtimestamp(moment).astimezone().isoformat(timespec="milliseconds")
