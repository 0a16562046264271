"""Write rows as a CSV file that a spreadsheet shows as it was meant."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from cellpulse.files import spreadsheet_text, write_atomically


def write_csv(path: Path, rows: Sequence[Mapping[str, object]], first: Sequence[str] = ()) -> None:
    """Write the columns `first`, then every other that a row has."""
    text = io.StringIO()
    columns = dict.fromkeys([*first, *(name for row in rows for name in row)])
    writer = csv.DictWriter(text, list(columns), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: spreadsheet_text(cell) for name, cell in row.items()} for row in rows)
    content = text.getvalue()
    # Excel takes a file without a byte-order mark for the local code page.
    write_atomically(path, content.encode("ascii" if content.isascii() else "utf-8-sig", "backslashreplace"))
