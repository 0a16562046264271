"""Run a pulse-coupled network."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from cellpulse.checks import as_matrix
from cellpulse.pcnn._patch import LONGEST, Patch, Window, rule_of, windows
from cellpulse.pcnn.kernels import COUNT, PULSES, STIMULUS, THRESHOLD, WAIT
from cellpulse.pcnn.model import NEIGHBOURS, Model, as_count
from cellpulse.threads import thread_count, thread_map

_HALO = 32  # how far pulses may travel between two exchanges of state among the patches
_WORTH_SHARING = 3_000_000  # cell-steps; fewer take less time than waking a thread
_MOST_RECORDED = 8 << 30  # bytes


@dataclass(eq=False)
class Run:
    """What `simulate` returns. Steps are numbered from 1, so step n is at index n - 1.

    Attributes
    ----------
    pulses : (H, W) bool
        The last frame.
    signature : (steps,) int64
        The number of pulses at each step.
    settled : bool
        False if fast linking was stopped by its cap at some step.
    frames : (steps, H, W) bool, or None
        Every frame, if asked for.
    thresholds : (steps, H, W) float, or None
        The threshold E[n] that each step compared with, if asked for.
    """

    pulses: np.ndarray
    signature: np.ndarray
    settled: bool
    frames: np.ndarray | None = field(repr=False)
    thresholds: np.ndarray | None = field(repr=False)
    _counts: np.ndarray = field(repr=False)  # these two in the smallest type that holds them
    _waits: np.ndarray = field(repr=False)

    @cached_property
    def counts(self) -> np.ndarray:
        """(H, W) int32: how often each neuron fired."""
        return self._counts.astype(np.int32)

    @cached_property
    def first_firing(self) -> np.ndarray:
        """(H, W) int32: the step of each neuron's first pulse, or 0 if it never fired."""
        return np.add(self._waits, 1, dtype=np.int32) * self.fired

    @cached_property
    def fired(self) -> np.ndarray:
        """(H, W) bool: the neurons that fired at least once."""
        return self._counts > 0


def simulate(
    model: Model,
    stimulus: ArrayLike,
    steps: int = 60,
    *,
    threshold: ArrayLike | None = None,
    seeds: ArrayLike | None = None,
    frames: bool = False,
    thresholds: bool = False,
) -> Run:
    """Run `model` on an image, one neuron per pixel.

    Memory does not grow with `steps` unless `frames` or `thresholds` is asked for. A pulse is a comparison, so where
    U and E are equal but for rounding, float32 and float64 can give different pulses, and linking spreads the change.

    Parameters
    ----------
    model : Model
    stimulus : array_like, shape (H, W)
        Finite values, for the named models in [0, 1]. float32 is computed in float32, and all else in float64.
    steps : int
    threshold : float or (H, W) array, optional
        E[0], in place of the model's `initial_threshold`.
    seeds : (H, W) bool array, optional
        Y[0]. Like any pulse, a seed raises its own threshold; it is not counted. See `grow` for seeds that stay lit.
    frames, thresholds : bool
        Keep Y, or E, of every step (at most 8 GiB).

    Returns
    -------
    Run

    Examples
    --------
    >>> run = simulate(Model(beta=0, initial_threshold=1), [[0.1, 0.3, 0.9]], steps=4)
    >>> run.first_firing
    array([[3, 2, 1]], dtype=int32)
    >>> run.signature
    array([1, 1, 1, 0])
    """
    steps = as_count(steps, "steps")
    network = Network(model, stimulus, threshold, seeds)
    recorded = steps * network.stimulus.size * (bool(frames) + bool(thresholds) * network.stimulus.itemsize)
    if recorded > _MOST_RECORDED:
        raise ValueError(f"keeping every step would take {recorded / 2**30:.0f} GiB, and the limit is 8: keep fewer")
    return network.run(steps, frames=frames, thresholds=thresholds)


def grow(
    stimulus: ArrayLike,
    threshold: ArrayLike,
    *,
    beta: float,
    seeds: ArrayLike | None = None,
    kernel: ArrayLike = NEIGHBOURS,
    unit_linking: bool = False,
) -> np.ndarray:
    """Grow regions by fast linking until no more neurons are captured.

    A neuron fires if it is a seed, or if ``stimulus * (1 + beta * L) > threshold``, where L is `kernel` correlated with
    the pulses. Nothing here is negative, so pulses only spread, and the cost is linear in the pixels however long the
    chains are. With `unit_linking` this is hysteresis between `threshold` and ``threshold / (1 + beta)``.

    Parameters
    ----------
    stimulus : array_like, shape (H, W)
        Finite. A value of 0 or less is never helped by its neighbours.
    threshold : float or (H, W) array
    beta : float
        Linking strength, at least 0.
    seeds : (H, W) bool array, optional
        Neurons that fire whatever their stimulus.
    kernel : array_like, shape (odd, odd)
        Weights of at least 0.
    unit_linking : bool
        Take L as 1 wherever it is positive.

    Returns
    -------
    (H, W) bool

    Examples
    --------
    >>> grow([[0.9, 0.5, 0.5, 0.1, 0.5]], 0.8, beta=1).astype(int)
    array([[1, 1, 1, 0, 0]])
    """
    model = Model(beta=beta, kernel=kernel, unit_linking=unit_linking)
    if model.beta < 0 or np.min(model.kernel) < 0:
        raise ValueError("beta and the kernel must not be negative; for inhibition, simulate a model with fast_linking")
    network = Network(model, stimulus, threshold, seeds)
    patch = Patch(network.stimulus, network.whole, network.rule.radius, 0)
    patch.load(network.rule, network.states, None)
    values, levels = patch.images[STIMULUS], patch.images[THRESHOLD]
    levels[values > levels] = -math.inf  # from here on, no pulse can be taken back
    if network.pulses is not None:
        levels[network.pulses] = -math.inf
    patch.marks[PULSES] = patch.cells[THRESHOLD] == -math.inf
    patch.link(network.rule, values.size + 1)
    return patch.mark_images[PULSES].astype(bool)


class Network:
    """A model, a checked stimulus and the state between steps, so that a run can go on where the last one stopped."""

    def __init__(
        self, model: Model, stimulus: ArrayLike, threshold: ArrayLike | None = None, seeds: ArrayLike | None = None
    ) -> None:
        if not isinstance(model, Model):
            raise ValueError(f"model must be a pcnn.Model, such as pcnn.models.icm(), not {type(model).__name__}")
        self.model, self.stimulus = model, as_stimulus(stimulus)
        height, width = self.stimulus.shape
        self.whole = slice(0, height), slice(0, width)
        self.rule = rule_of(model, self.stimulus.dtype)
        start: ArrayLike = model.initial_threshold
        if threshold is not None:
            if isinstance(threshold, Real) or getattr(threshold, "ndim", None) == 0:
                start = float(as_matrix(np.reshape(threshold, (1, 1)), "threshold")[0, 0])
            else:
                start = self._like_stimulus("threshold", threshold)
        self.states: Mapping[int, ArrayLike] = {THRESHOLD: start}
        self.pulses = None if seeds is None else self._like_stimulus("seeds", seeds)
        if self.pulses is not None and self.pulses.dtype != bool:
            if not np.isin(self.pulses, (0, 1)).all():
                raise ValueError("seeds must hold only True and False, or 1 and 0")
            self.pulses = self.pulses.astype(bool)

    def run(self, steps: int, *, frames: bool = False, thresholds: bool = False, resumable: bool = False) -> Run:
        """Take `steps` steps in legs, within each of which the patches need nothing from each other."""
        shape, radius = self.stimulus.shape, max(self.rule.radius)
        leg = min(steps, max(1, _HALO // radius) if radius else LONGEST)
        threads = thread_count() if self.stimulus.size * (leg + 4) > _WORTH_SHARING else 1
        parts = [self.whole] if self.model.fast_linking else windows(shape, leg * radius, at_least=threads)
        legs = -(-steps // (LONGEST if len(parts) == 1 else leg))
        small = np.min_scalar_type(steps)
        run = Run(
            np.empty(shape, bool),
            np.zeros(steps, np.int64),
            True,
            np.empty((steps, *shape), bool) if frames else None,
            np.empty((steps, *shape), self.stimulus.dtype) if thresholds else None,
            np.empty(shape, small),
            np.empty(shape, small),
        )
        for number in range(legs):
            span = slice(steps * number // legs, steps * (number + 1) // legs)
            kept = self.rule.memories if resumable or span.stop < steps else ()
            states = {plane: np.empty(shape, self.stimulus.dtype) for plane in kept}
            for signature, settled in thread_map(partial(self._leg, span, run, states), parts):
                run.signature[span] += signature
                run.settled &= settled
            self.states, self.pulses = states, run.pulses.copy() if kept else None
        return run

    def _leg(self, span: slice, run: Run, states: dict[int, np.ndarray], window: Window) -> tuple[np.ndarray, bool]:
        """Take the steps of `span` on one window, and write its part of `run` and of the new `states`."""
        rule, steps = self.rule, span.stop - span.start
        patch = Patch(self.stimulus, window, rule.radius, steps)
        patch.load(rule, self.states, self.pulses)
        signature, settled, length = np.zeros(steps, np.int64), True, patch.marks.shape[1]
        frames = None if run.frames is None else np.empty((steps, length), np.uint8)
        thresholds = None if run.thresholds is None else np.empty((steps, length), self.stimulus.dtype)
        if self.model.fast_linking:
            settled = patch.advance_fast(rule, self.model.max_passes, signature, frames, thresholds)
        else:
            patch.advance(rule, steps, signature, frames, thresholds)

        for film, flat in ((run.frames, frames), (run.thresholds, thresholds)):
            if film is not None and flat is not None:
                film[span, *window] = patch.grid(flat)[:, *patch.core]
        for plane, state in states.items():
            state[window] = patch.images[plane][patch.core]
        marks = patch.mark_images[:, *patch.core]
        run.pulses.view(np.uint8)[window] = marks[PULSES]
        if span.start:
            run._waits[window] += marks[WAIT] * (run._counts[window] == 0)
            run._counts[window] += marks[COUNT]
        else:
            run._counts[window], run._waits[window] = marks[COUNT], marks[WAIT]
        return signature, settled

    def _like_stimulus(self, name: str, values: ArrayLike) -> np.ndarray:
        matrix = as_matrix(values, name)
        if matrix.shape != self.stimulus.shape:
            raise ValueError(f"{name} has the shape {matrix.shape}, but the stimulus has {self.stimulus.shape}")
        return matrix


def as_stimulus(values: ArrayLike, name: str = "the stimulus") -> np.ndarray:
    """`values` as a finite 2-D array of float32 or float64, or ValueError."""
    matrix = as_matrix(values, name)
    if matrix.dtype.kind in "ui" and matrix.max() > 1:
        raise ValueError(f"{name} is {matrix.dtype.name}: scale it with images.to_unit, or convert it to float")
    return matrix.astype(np.float32 if (matrix.dtype.kind, matrix.itemsize) == ("f", 4) else np.float64, copy=False)
