"""The ``cellpulse`` command."""

import signal
import sys

import typer

from cellpulse.run.image_commands import denoise, edges, segment
from cellpulse.run.lab import lab
from cellpulse.run.reproduce import reproduce
from cellpulse.run.score import score

app = typer.Typer(
    help="Cellular and pulse-coupled neural networks: rerun five papers, or use their methods on your own images.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (reproduce, edges, denoise, segment, score, lab):
    app.command()(command)


def main() -> None:
    """Run the command line; bad input ends in one line and exit status 2."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app()
    except (ValueError, OSError) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
        typer.echo(f"error: {cause}", err=True)
        sys.exit(2)
