"""Cellular and pulse-coupled neural networks for images.

Names load on first use, so that importing the package is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cellpulse import cnn, images, pcnn, swarm
    from cellpulse.images import read_image, write_image
    from cellpulse.tasks import denoise, detect_edges, segment

__all__ = ["cnn", "denoise", "detect_edges", "images", "pcnn", "read_image", "segment", "swarm", "write_image"]

_HOMES = {
    "read_image": "images",
    "write_image": "images",
    "denoise": "tasks",
    "detect_edges": "tasks",
    "segment": "tasks",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'cellpulse' has no attribute {name!r}")
    module = import_module(f"cellpulse.{_HOMES.get(name, name)}")
    globals()[name] = getattr(module, name) if name in _HOMES else module
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
