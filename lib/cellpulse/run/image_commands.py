"""``cellpulse edges``, ``denoise`` and ``segment``."""

import gc
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from cellpulse.catalogue import METHODS
from cellpulse.files import parse_yaml, read_mapping
from cellpulse.run.options import Pairs, Scheduler, Workers


class Foreground(StrEnum):
    dark = "dark"
    bright = "bright"


Inputs = Annotated[list[Path], typer.Argument(metavar="INPUT", help="Image files, or folders of them.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="Where the results and results.csv go.")]
MethodName = Annotated[str | None, typer.Option("--method", metavar="NAME", help="One of the methods above.")]
Params = Annotated[Path | None, typer.Option(metavar="FILE", help="A YAML file of 'name: value' lines.")]
Sheet = Annotated[bool, typer.Option("--contact-sheet", help="Draw each input beside its result, in DIR/sheets.")]
ValueRange = Annotated[
    tuple[float, float] | None,
    typer.Option(metavar="BLACK WHITE", help="Such as 0 4095, where absolute levels matter and the type is no guide."),
]


def _with_methods(command: Callable[..., None]) -> Callable[..., None]:
    """Add the task's methods and their parameters to the command's help."""
    paragraphs = [command.__doc__ or "", "Methods, and their parameters at the default values:"]
    for number, (name, method) in enumerate(METHODS[command.__name__].items()):
        lines = [f"{name}{'' if number else ' (default)'}: {method.summary}"]
        for setting, meaning in method.manual.items():
            lines += textwrap.wrap(f"  -p {setting:21}  {meaning}", 78, subsequent_indent=" " * 28)
        paragraphs.append("\n".join(lines))
    command.__doc__ = "\n\n".join(paragraphs)
    return command


@_with_methods
def edges(
    inputs: Inputs,
    out: Out,
    method: MethodName = None,
    template: Annotated[
        str | None, typer.Option(metavar="FILE", help="A saved template, or a name in the library, to run.")
    ] = None,
    pairs: Pairs = None,
    params: Params = None,
    value_range: ValueRange = None,
    sheet: Sheet = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Find edges, and write a mask in which white means found."""
    values = _values(params, pairs, method=method, template=template)
    if "template" in values:
        values.setdefault("method", "template")
    _run("edges", values, value_range, inputs, out, sheet=sheet, workers=workers, scheduler=scheduler)


@_with_methods
def denoise(
    inputs: Inputs,
    out: Out,
    method: MethodName = None,
    pairs: Pairs = None,
    params: Params = None,
    value_range: ValueRange = None,
    sheet: Sheet = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Remove salt-and-pepper noise, keeping colour and bit depth."""
    values = _values(params, pairs, method=method)
    _run("denoise", values, value_range, inputs, out, sheet=sheet, workers=workers, scheduler=scheduler)


@_with_methods
def segment(
    inputs: Inputs,
    out: Out,
    method: MethodName = None,
    foreground: Annotated[
        Foreground | None,
        typer.Option(help="By default adaptive takes the smaller class, defects both, and pso-pcnn the bright one."),
    ] = None,
    pairs: Pairs = None,
    params: Params = None,
    value_range: ValueRange = None,
    sheet: Sheet = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Find ink, objects or defects, and write a mask in which white means found."""
    values = _values(params, pairs, method=method, foreground=foreground and foreground.value)
    _run("segment", values, value_range, inputs, out, sheet=sheet, workers=workers, scheduler=scheduler)


def _values(file: Path | None, pairs: list[tuple[str, str]] | None, **options: str | None) -> dict[str, Any]:
    """The file's values, overridden by -p and then by the named options. A list needs no brackets after -p."""
    values = read_mapping(file) if file else {}
    if file and isinstance(values.get("template"), str) and (file.parent / values["template"]).exists():
        values["template"] = file.parent / values["template"]
    for name, text in pairs or ():
        items = [text] if name == "template" else parse_yaml(f"[{text}]", name)
        values[name] = items[0] if len(items) == 1 else items
    return values | {name: value for name, value in options.items() if value is not None}


def _run(
    task: Literal["edges", "denoise", "segment"],
    values: dict[str, Any],
    value_range: tuple[float, float] | None,
    inputs: list[Path],
    out: Path,
    **options: Any,
) -> None:
    method = values.pop("method", next(iter(METHODS[task])))
    stated = values.pop("value_range", None)
    with loading():
        from cellpulse.recipes import Recipe
        from cellpulse.run.batch import run_batch

        recipe = Recipe(task, method, values, value_range or stated)
        recipe.rehearse()
    if run_batch(recipe, inputs, out, **options):
        raise typer.Exit(1)


@contextmanager
def loading() -> Iterator[None]:
    """Keep the garbage collector off the libraries that load here: scanning them is a third of a short command."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
