"""Options that several commands share."""

from typing import Annotated

import typer

Pairs = Annotated[
    list[tuple[str, str]] | None, typer.Option("-p", metavar="NAME VALUE", help="Set one parameter; may be repeated.")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")]
Workers = Annotated[int | None, typer.Option(min=1, metavar="N", help="Local jobs at once; one per core by default.")]
