"""What the user can tell the readers."""

from typing import NamedTuple


class ReadOptions(NamedTuple):
    """Columns go by name or by number, from 1. `include_filtered` takes Junk that we put there ourselves."""

    text_column: str | None = None
    label_column: str | None = None
    spam_label: tuple[str, ...] = ()
    encoding: str | None = None
    include_filtered: bool = False
