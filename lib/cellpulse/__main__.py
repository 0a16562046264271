"""``python -m cellpulse``."""

from cellpulse.run.cli import main

main()
