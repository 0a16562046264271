"""A paper's claim, and the verdict that follows from our checks of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape

_COLORS = {"reproduced": "#009E73", "partly": "#E69F00", "contradicted": "#D55E00", "untestable": "#999999"}


@dataclass(frozen=True)
class Claim:
    """`checks` maps each criterion, in words, to whether the measurement met it."""

    id: str
    claim: str
    paper: str
    measured: str
    checks: Mapping[str, bool]

    @property
    def verdict(self) -> str:
        if not self.checks:
            return "untestable"
        if all(self.checks.values()):
            return "reproduced"
        return "partly" if any(self.checks.values()) else "contradicted"

    def row(self) -> dict[str, str]:
        """The claim's line of ``claims.csv``."""
        return {name: getattr(self, name) for name in ("id", "claim", "paper", "measured", "verdict")}

    def _repr_html_(self) -> str:
        lines = [
            f"<b>Claim {escape(self.id)}: {self.verdict}.</b> {escape(self.claim)}",
            f"<i>Paper:</i> {escape(self.paper)}",
            f"<i>{'Here' if self.checks else 'Why not'}:</i> {escape(self.measured)}",
            *(f"{'✓ holds' if met else '✗ fails'}: {escape(criterion)}" for criterion, met in self.checks.items()),
        ]
        style = f"border-left: 4px solid {_COLORS[self.verdict]}; padding: 0.3em 0.8em; margin: 0.4em 0"
        return f'<div style="{style}">{"<br>".join(lines)}</div>'

    def __repr__(self) -> str:
        return f"Claim {self.id}: {self.verdict}"
