"""Run a template on an image."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cellpulse.cnn.run import Run
from cellpulse.cnn.template import Template


def _signed(a, dtype=None):
    a = np.asarray(a)
    if a.dtype == bool:
        a = np.where(a, 1.0, -1.0)
    return a.astype(dtype or (np.float32 if a.dtype == np.float32 else np.float64))


def _shifts(a, weights, boundary):
    r, c = weights.shape[0] // 2, weights.shape[1] // 2
    pad = [(r, r), (c, c)] + [(0, 0)] * (a.ndim - 2)
    if isinstance(boundary, str):
        p = np.pad(a, pad, {"zero-flux": "edge", "periodic": "wrap"}[boundary])
    else:
        p = np.pad(a, pad, constant_values=boundary)
    for i, j in zip(*np.nonzero(weights), strict=True):
        yield float(weights[i, j]), p[i : i + a.shape[0], j : j + a.shape[1]]


def _field(template, u, boundary, input_boundary, bias, fixed):
    boundary = template.boundary if boundary is None else boundary
    if input_boundary is None:
        input_boundary = boundary if template.input_boundary is None else template.input_boundary

    def term(t, signals):
        total = 0
        for w, p in _shifts(signals[t.neighbour], t.weights, input_boundary if t.neighbour == "input" else boundary):
            d = p - signals[t.centre]
            total = total + w * t.function(np.sqrt((d * d).sum(2)) if d.ndim == 3 else d)
        return total

    drive = template.z + sum(w * p for w, p in _shifts(u, template.B, input_boundary))
    drive = drive + sum(term(t, {"input": u}) for t in template.differences if t.constant)
    if bias is not None:
        drive = drive + np.asarray(bias, u.dtype)

    def f(x):
        y = template.output(x)
        s = drive + sum(w * p for w, p in _shifts(y, template.A, boundary))
        s = s + sum(term(t, {"input": u, "state": x, "output": y}) for t in template.differences if not t.constant) - x
        return s if fixed is None else np.where(fixed, 0, s)

    return f


def simulate(
    template: Template,
    u: ArrayLike,
    *,
    x0: ArrayLike | str | None = None,
    boundary: float | str | None = None,
    input_boundary: float | str | None = None,
    bias: ArrayLike | None = None,
    fixed: ArrayLike | None = None,
    dt: float | None = None,
    steps: int | None = None,
    method: str = "euler",
    tolerance: float | None = None,
    max_time: float | None = None,
    snapshots: int | Iterable[int] | None = None,
    probes: ArrayLike | None = None,
    rate: bool = False,
) -> Run:
    """Integrate ``dx/dt = -x + A*y + B*u + z + differences`` on an image.

    Parameters
    ----------
    template : Template
    u : array_like, shape (H, W) or (H, W, channels)
        The input, usually in [-1, 1]. Booleans are read as True = +1 and False = -1. The run is in float32 if `u` is,
        and otherwise in float64. A colour input can only be read by differences between input pixels.
    x0 : float, "input" or array_like of shape (H, W), optional
        The initial state; by default the template's.
    boundary : "zero-flux", "periodic" or float, optional
        What lies outside the image; by default the template's. A number is the value of every signal there.
    input_boundary : "zero-flux", "periodic" or float, optional
        The same for the input alone.
    bias : array_like, shape (H, W), optional
        A map that is added to z.
    fixed : array_like of bool, shape (H, W), optional
        The fixed-state mask: cells where it is True keep their initial state.
    dt : float, optional
        The step; by default one that is safe for the template.
    steps : int, optional
        Take exactly this many steps. By default, run until the network settles or is seen not to.
    method : {"euler", "rk4"}
    tolerance : float, optional
        A cell is at rest when ``|dx/dt| <= tolerance * max(1, |x|)``. By default 1e-9, or 1e-5 in float32.
    max_time : float, optional
        Without `steps`, give up at this simulated time. The default lets a wave visit every cell in turn.
    snapshots : int or iterable of int, optional
        Keep the state after every so many steps, or after the steps listed; 0 is the initial state.
    probes : array_like, shape (cells, 2), optional
        Keep the state of the cells at these ``(row, column)`` positions after every step.
    rate : bool
        Keep the share of converged cells after every step.

    Returns
    -------
    Run
        With ``state``, ``output``, ``steps``, ``converged`` and ``status``. If the network oscillates or diverges,
        ``converged`` is False and reading ``state`` or ``output`` raises `NotSettledError`.

    Examples
    --------
    >>> shift = Template(A=2, B=[[1, 0, 0]])
    >>> simulate(shift, [[True, False, False]], boundary=-1).output.tolist()
    [[-1.0, 1.0, -1.0]]

    One step of size 1 from rest is a plain correlation, which the state holds unclipped:

    >>> simulate(Template(B=[[1, 2, 1]]), [[0.0, 1.0, 0.0]], dt=1, steps=1).state.tolist()
    [[1.0, 2.0, 1.0]]
    """
    u = _signed(u)
    f = _field(template, u, boundary, input_boundary, bias, fixed)
    x0 = template.x0 if x0 is None else x0
    x = u.copy() if isinstance(x0, str) else np.broadcast_to(_signed(x0, u.dtype), u.shape[:2]).copy()
    dt = dt or 1 / (1 + float(np.abs(template.A).sum()))
    tolerance = tolerance or (1e-5 if u.dtype == np.float32 else 1e-9)
    wanted = snapshots if isinstance(snapshots, int) else set(() if snapshots is None else snapshots)
    cells = tuple(np.reshape([] if probes is None else probes, (-1, 2)).astype(int).T)
    frames, traces, shares, n = {}, [], [], 0
    while True:
        k = f(x)
        if n % wanted == 0 if isinstance(wanted, int) else n in wanted:
            frames[n] = x
        traces.append(x[cells])
        if rate:
            shares.append((np.abs(template.output(x + k) - template.output(x)) <= tolerance).mean())
        rest = (steps is None or n == steps) and (np.abs(k) <= tolerance * np.maximum(1, np.abs(x))).all()
        if rest or n == (int((max_time or 2000) / dt) if steps is None else steps):
            break
        if method == "rk4":
            k2 = f(x + dt / 2 * k)
            k3 = f(x + dt / 2 * k2)
            k = (k + 2 * k2 + 2 * k3 + f(x + dt * k3)) / 6
        x, n = x + dt * k, n + 1
    status = "settled" if rest else "unsettled" if steps is None else "running"
    records = np.array(list(frames.values())), np.array(list(frames)), np.array(traces), np.array(shares)
    return Run(status, n, dt, template, x, *records)


def derivative(
    template: Template,
    u: ArrayLike,
    x: ArrayLike,
    *,
    boundary: float | str | None = None,
    input_boundary: float | str | None = None,
    bias: ArrayLike | None = None,
) -> NDArray[np.floating]:
    """``dx/dt`` of every cell at the state `x`, for phase plots. The arguments are those of `simulate`."""
    u = _signed(u)
    x = np.broadcast_to(_signed(x, u.dtype), u.shape[:2])
    return _field(template, u, boundary, input_boundary, bias, None)(x)
