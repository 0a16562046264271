"""The methods of each task. Nothing numerical is imported until one runs, so that ``--help`` is quick."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import Any, Literal


@dataclass(frozen=True)
class Method:
    """A function of the library, whose keyword-only parameters are the method's.

    `takes` says what it is given: a picture at ``"any gain"``, a ``"unit"`` picture (uint8, or floats in [0, 1]),
    ``"unit grey"`` floats, or a picture with its value ``"range"``. `manual` explains each ``name default`` for
    ``--help``, and a test holds it against the function.
    """

    path: str
    takes: Literal["any gain", "unit", "unit grey", "range"]
    summary: str
    manual: dict[str, str] = field(default_factory=dict)

    @cached_property
    def function(self) -> Callable[..., Any]:
        module, _, name = self.path.rpartition(".")
        return getattr(import_module(f"cellpulse.{module}"), name)

    @property
    def defaults(self) -> dict[str, Any]:
        return self.function.__kwdefaults__ or {}


_SEED = {"rng 0": "the random seed"}
_PERTURBED = {"strength 0.1": "the paper's lambda, 0 to 2: the most that a neighbour moves"} | _SEED

METHODS = {
    "edges": {
        "contours": Method(
            "methods.contours.contours",
            "any gain",
            "thin outlines of objects, without their texture",
            {
                "sensitivity 1.0": "0.1 to 10; above 1 it finds fainter boundaries, and more texture",
                "gap 5": "the widest break in a line that is closed, up to 20 pixels",
            },
        ),
        "template": Method("cnn.edges.template_edges", "unit", "paper 1's template, or yours with --template"),
        "color": Method(
            "cnn.color.color_edges",
            "unit",
            "paper 2's network on RGB distances",
            {
                "g 0.1": "the distance beyond which a neighbour is unlike; black to white is 1.73",
                "c 2.0": "the weight of an unlike neighbour",
                "z 1.0": "the bias",
                "boundary zero-flux": "or the paper's periodic, which draws a false frame",
            },
        ),
    },
    "denoise": {
        "restore": Method(
            "methods.restore.restore",
            "any gain",
            "finds the impulses, and fills in only those",
            {"rounds 3": "0 to 20; how often its templates are fitted anew"},
        ),
        "selective": Method(
            "cnn.filters.selective",
            "range",
            "paper 3's pseudo-median, near black and white only",
            {"low -0.9": "pixels below this may move; black is -1", "high 0.9": "and those above this; white is 1"}
            | _PERTURBED,
        ),
        "pseudo-median": Method(
            "cnn.filters.pseudo_median", "range", "paper 3's median with a random perturbation", _PERTURBED
        ),
        "median": Method("cnn.filters.median", "any gain", "the 3x3 median"),
    },
    "segment": {
        "adaptive": Method(
            "methods.adaptive.adaptive",
            "any gain",
            "ink, nuclei or objects under uneven light",
            {
                "sensitivity 1.0": "0.1 to 10; above 1 it finds fainter marks",
                "width 0.0": "of a typical stroke or object, in pixels; 0 measures it",
            },
        ),
        "defects": Method(
            "methods.defects.defects",
            "any gain",
            "flaws in cloth or another regular texture",
            {"sensitivity 1.0": "0.1 to 10; above 1 it finds fainter flaws, and more false ones"},
        ),
        "pso-pcnn": Method(
            "pcnn.segmentation.pso_pcnn",
            "unit grey",
            "paper 4's network, tuned on each image by a swarm",
            {
                "parameter_count 3": "tunes beta, decay and gain; 2 tunes beta and a threshold",
                "fitness variance": "or entropy, or cross-entropy",
                "steps 5": "of the network, at most 255",
                "frame fired": "the mask is all that fired; or the last step, or the best",
                "beta_bounds 0.1,1.0": "where the swarm looks for the linking strength",
                "decay_bounds 0.01,1.0": "for the threshold's decay",
                "gain_bounds 0.0,20.0": "for the threshold's gain",
                "particles 30": "the swarm's size",
                "iterations 20": "its moves",
            }
            | _SEED,
        ),
    },
}
"""By task and name. The first of each task is its default."""
