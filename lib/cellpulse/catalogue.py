"""The methods of each task. Nothing numerical is imported until one runs, so that ``--help`` is quick."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, Literal


@dataclass(frozen=True)
class Method:
    """A function of the library, whose keyword-only parameters are the method's.

    `takes` says what it is given: a picture at ``"any gain"``, a ``"unit"`` picture in [0, 1], ``"unit grey"``, or a
    picture with its value ``"range"``.
    """

    module: str
    name: str
    takes: Literal["any gain", "unit", "unit grey", "range"]
    summary: str

    @cached_property
    def function(self) -> Callable[..., Any]:
        return getattr(import_module(f"cellpulse.{self.module}"), self.name)

    @property
    def defaults(self) -> dict[str, Any]:
        return self.function.__kwdefaults__ or {}

    def manual(self) -> dict[str, str]:
        """What the docstring says of each ``name=default``, read from the source without importing it."""
        source = Path(__file__).parent.joinpath(*self.module.split(".")).with_suffix(".py").read_text("utf-8")
        definition = re.search(rf'^(def {self.name}\(.*?)"""(.*?)"""', source, re.MULTILINE | re.DOTALL)
        head, docstring = definition.groups() if definition else ("def _(): ", "")
        arguments = ast.parse(f"{head}...").body[0].args  # type: ignore[attr-defined]
        pairs = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
        waiting = {a.arg: ast.unparse(value).replace("'", "") for a, value in pairs if a.arg != "foreground"}
        found = {}
        for names, text in re.findall(r"^    (\w[\w, ]*?)(?: :.*)?\n((?:        .*\n)+)", docstring, re.MULTILINE):
            if own := [f"{name}={waiting.pop(name)}" for name in names.split(", ") if name in waiting]:
                found[", ".join(own)] = " ".join(text.replace("`", "").split())
        return found | {f"{name}={value}": "The random seed." * (name == "rng") for name, value in waiting.items()}


METHODS = {
    "edges": {
        "contours": Method("methods.contours", "contours", "any gain", "thin outlines of objects, texture suppressed"),
        "template": Method("cnn.edges", "template_edges", "unit grey", "paper 1's edge template, or your own"),
        "color": Method("cnn.color", "color_edges", "unit", "paper 2's network on RGB distances"),
    },
    "denoise": {
        "restore": Method("methods.restore", "restore", "any gain", "finds the impulses, and fills in only those"),
        "selective": Method("cnn.filters", "selective", "range", "paper 3's pseudo-median, near black and white only"),
        "pseudo-median": Method("cnn.filters", "pseudo_median", "range", "paper 3's median with a random perturbation"),
        "median": Method("cnn.filters", "median", "any gain", "the 3x3 median"),
    },
    "segment": {
        "adaptive": Method("methods.adaptive", "adaptive", "any gain", "ink, nuclei or objects under uneven light"),
        "defects": Method("methods.defects", "defects", "any gain", "flaws in cloth or another regular texture"),
        "pso-pcnn": Method("pcnn.segmentation", "pso_pcnn", "unit grey", "paper 4's network, tuned on each image"),
    },
}
"""By task and name. The first of each task is its default."""
