"""An explorer's live controls in Jupyter."""

import shlex
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import Any

import ipywidgets as w
import traitlets

from cellpulse.paths import bundled_images
from cellpulse.report.controls import Choice, Control, Matrix, Picture, Player, Slider
from cellpulse.report.explorer import Explorer

_LABEL = {"description_width": "130px"}
_WIDE = {"width": "440px"}


class _MatrixBoxes(w.HBox):
    """A grid of number boxes whose `value` is a nested list."""

    value: Any = traitlets.List()
    _filling = False

    def __init__(self, label: str, value: list[list[float]], step: float) -> None:
        self._boxes = [[w.FloatText(number, step=step, layout={"width": "76px"}) for number in row] for row in value]
        caption = w.Label(label, layout={"width": "134px", "display": "flex", "justify_content": "flex-end"})
        super().__init__([caption, w.VBox([w.HBox(row) for row in self._boxes])], value=value, layout=_WIDE)
        for row in self._boxes:
            for box in row:
                box.observe(self._read_boxes, "value")

    def _read_boxes(self, _: object) -> None:
        if not self._filling:
            self.value = [[box.value for box in row] for row in self._boxes]

    @traitlets.observe("value")
    def _fill_boxes(self, change: Any) -> None:
        self._filling = True  # or each box would report a half-filled matrix, and cause a redraw
        for boxes, numbers in zip(self._boxes, change.new, strict=True):
            for box, number in zip(boxes, numbers, strict=True):
                box.value = number
        self._filling = False


class Panel(w.VBox):
    """Controls, a message line and the picture. An error goes to the message, and the last picture stays."""

    def __init__(self, explorer: Explorer) -> None:
        self.explorer, self.paper = explorer, explorer.paper_settings()
        self.picture = w.Image(format="png", layout={"max_width": "100%", "align_self": "flex-start"})
        self.message = w.HTML()
        self.inputs: dict[str, Any] = {}
        self._uploads = tempfile.TemporaryDirectory()
        self._resetting = False
        rows = [self._row(name, control) for name, control in explorer.controls.items()]
        buttons = [_button("Reset to the paper", self.reset), _button("Save settings", self.save)]
        title = w.HTML(f"<b>{escape(explorer.title)}</b>")
        controls = w.Box(rows, layout={"flex_flow": "row wrap"})
        super().__init__([title, controls, w.HBox([*buttons, self.message]), self.picture])
        self.add_class("cellpulse-explorer")
        for widget in self.inputs.values():
            widget.observe(self.redraw, "value")
        self.redraw()

    @property
    def settings(self) -> Mapping[str, Any]:
        return {name: widget.value for name, widget in self.inputs.items()}

    def redraw(self, _: object = None) -> None:
        if not self._resetting:
            with self._showing_errors():
                self.picture.value = self.explorer.picture(self.settings)

    def reset(self, _: object = None) -> None:
        """Return to the paper's values, on the image that the reader has chosen."""
        self._resetting = True
        for name, widget in self.inputs.items():
            if not isinstance(self.explorer.controls[name], Picture):
                widget.value = self.paper[name]
        self._resetting = False
        self.redraw()

    def save(self, _: object = None) -> None:
        with self._showing_errors():
            path = self.explorer.save(self.settings, Path("settings").resolve())
            self.message.value = (
                f"Saved. Replay: <code>cellpulse reproduce --params {escape(shlex.quote(str(path)))}</code>"
            )

    @contextmanager
    def _showing_errors(self) -> Iterator[None]:
        self.message.value = ""
        try:
            yield
        except Exception as error:  # ipywidgets would drop it into a log that no reader opens
            self.message.value = f'<span role="alert" style="color: #D55E00">{escape(str(error) or repr(error))}</span>'

    def _row(self, name: str, control: Control) -> w.Widget:
        value, label = self.explorer.start[name], control.label or name.replace("_", " ")
        common = {"description": label, "tooltip": label, "style": _LABEL, "layout": _WIDE}
        beside = []
        match control:
            case Slider(low=low, high=high, step=step):
                whole = all(isinstance(number, int) for number in (low, high, step, value))
                reach = (low, high, value, self.paper[name])
                decimals = max(len(f"{number:f}".rstrip("0").partition(".")[2]) for number in (step, value))
                kind, digits = (w.IntSlider, "d") if whole else (w.FloatSlider, f".{decimals}f")
                widget = kind(value, min=min(reach), max=max(reach), step=step, readout_format=digits, **common)
            case Player(low=low, high=high):
                widget = w.IntSlider(value, min=low, max=high, **common | {"layout": {"width": "350px"}})
                beside = [w.Play(value=widget.value, min=low, max=high, interval=250, show_repeat=False)]
                w.jslink((beside[0], "value"), (widget, "value"))
            case Choice(options=options):
                widget = w.Dropdown(
                    options=list(dict.fromkeys([*options, value, self.paper[name]])), value=value, **common
                )
            case Matrix(step=step):
                widget = _MatrixBoxes(label, value, step)
            case Picture():
                named = {Path(image).name: image for image in (*bundled_images(), value)}
                widget = w.Dropdown(options=list(named.items()), value=value, **common | {"layout": {"width": "310px"}})
                beside = [w.FileUpload(description="Upload", layout={"width": "120px"})]
                beside[0].observe(lambda change: self._receive(change.new, widget), "value")
        self.inputs[name] = widget
        return w.HBox([widget, *beside], layout={"min_width": "450px"})

    def _receive(self, uploads: tuple[Any, ...], menu: w.Dropdown) -> None:
        for upload in uploads:
            path = Path(tempfile.mkdtemp(dir=self._uploads.name), Path(upload.name).name)
            path.write_bytes(upload.content)
            menu.options = [
                *menu.options,
                (f"{path.name} (upload {len(menu.options) - len(bundled_images()) + 1})", str(path)),
            ]
            menu.value = str(path)


def _button(label: str, action: Callable[[object], None]) -> w.Button:
    button = w.Button(description=label, layout={"flex": "0 0 auto"})
    button.on_click(action)
    return button
