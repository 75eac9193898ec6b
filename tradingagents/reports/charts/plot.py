"""A responsive SVG plot.

Lines and areas scale with the page. Labels and points are positioned in percentages outside the scaled
layer, so they keep their size on narrow screens. Colours come from classes in page.css.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from markupsafe import Markup, escape

from tradingagents.domain.text import strip_control_chars
from tradingagents.reports.charts.axes import Scale, Tick

# The x and y coordinates, in data units.
type Point = tuple[float, float]

_VIEWBOX_SIZE = 1000


def _render_element(name: str, css_class: str, content: str = "", **attributes: object) -> Markup:
    attribute_text = "".join(f' {key}="{escape(value)}"' for key, value in attributes.items())
    return Markup(f'<{name} class="{escape(css_class)}"{attribute_text}>{escape(content)}</{name}>')


def _render_tooltip(text: str) -> Markup:
    return Markup("<title>{}</title>").format(strip_control_chars(text)) if text else Markup()


class Plot:
    """Collects shapes on the scales `x` and `y`. Coordinates are in data units, and all text is escaped."""

    def __init__(self, x: Scale, y: Scale) -> None:
        self.x, self.y = x, y
        self._scaled_elements: list[Markup] = []
        self._fixed_elements: list[Markup] = []
        self._gutter_class = ""

    def draw_line(self, points: Iterable[Point], css_class: str) -> None:
        """Draw a line of class `css_class` through `points`."""
        self._scaled_elements.append(_render_element("polyline", css_class, points=self._format_points(points)))

    def draw_area(self, points: Iterable[Point], css_class: str, tooltip: str = "") -> None:
        """Fill the polygon `points` with class `css_class` and an optional `tooltip`."""
        self._scaled_elements.append(
            _render_element("polygon", css_class, _render_tooltip(tooltip), points=self._format_points(points))
        )

    def draw_box(self, left: float, right: float, bottom: float, top: float, css_class: str, tooltip: str = "") -> None:
        """Fill the rectangle `left`, `right`, `bottom`, `top` with class `css_class` and an optional `tooltip`."""
        self.draw_area([(left, bottom), (left, top), (right, top), (right, bottom)], css_class, tooltip)

    def draw_horizontal_line(self, y: float, css_class: str) -> None:
        """Draw a full-width line of class `css_class` at `y`."""
        self.draw_line([(self.x.low, y), (self.x.high, y)], css_class)

    def draw_vertical_line(self, x: float, css_class: str) -> None:
        """Draw a full-height line of class `css_class` at `x`."""
        self.draw_line([(x, self.y.low), (x, self.y.high)], css_class)

    def draw_point(self, point: Point, css_class: str, tooltip: str = "") -> None:
        """Draw a marker of class `css_class` at `point`, with an optional `tooltip`."""
        x, y = self._to_percentages(point)
        self._fixed_elements.append(_render_element("circle", css_class, _render_tooltip(tooltip), cx=x, cy=y, r=3.5))

    def draw_hover_columns(self, tooltips: Sequence[Tick]) -> None:
        """Draw a full-height hover target for each (x, text) of `tooltips`, which are in ascending order of x."""
        positions = [self.x.to_fraction(x) * _VIEWBOX_SIZE for x, _ in tooltips]
        edges = [positions[0], *((left + right) / 2 for left, right in pairwise(positions)), positions[-1]]
        for (left, right), (_, text) in zip(pairwise(edges), tooltips, strict=True):
            box = {"x": f"{left:.1f}", "width": f"{right - left:.1f}", "height": _VIEWBOX_SIZE}
            self._scaled_elements.append(_render_element("rect", "hover-column", _render_tooltip(text), **box))

    def draw_label(self, point: Point, text: str, css_class: str, dx: int = 0, dy: int = 0) -> None:
        """Draw `text` of class `css_class` at `point`, offset by `dx` and `dy` pixels."""
        x, y = self._to_percentages(point)
        self._fixed_elements.append(
            _render_element("text", css_class, strip_control_chars(text), x=x, y=y, dx=dx, dy=dy)
        )

    def draw_y_axis(self, ticks: Sequence[Tick]) -> None:
        """Draw a grid line and a label for each of `ticks`, and size the left gutter for the labels."""
        for value, text in ticks:
            self.draw_horizontal_line(value, "grid")
            self.draw_label((self.x.low, value), text, "end", dx=-6, dy=4)
        max_label_length = max((len(text) for _, text in ticks), default=0)
        self._gutter_class = (
            "gutter-small" if max_label_length <= 4 else "gutter-medium" if max_label_length <= 7 else "gutter-large"
        )

    def draw_x_axis(self, ticks: Iterable[Tick], css_class: str = "") -> None:
        """Draw a label of class `css_class` below the plot for each of `ticks`."""
        for value, text in ticks:
            self.draw_label((value, self.y.low), text, f"middle {css_class}".strip(), dy=17)

    def to_svg(self, size: str, description: str) -> Markup:
        """Return the plot's markup, with the height class `size` and the accessible name `description`."""
        viewport = {"viewBox": f"0 0 {_VIEWBOX_SIZE} {_VIEWBOX_SIZE}", "preserveAspectRatio": "none"}
        scaled_layer = _render_element("svg", "stretched", Markup().join(self._scaled_elements), **viewport)
        accessibility = {"role": "img", "aria-label": strip_control_chars(description)}
        svg = _render_element("svg", size, scaled_layer + Markup().join(self._fixed_elements), **accessibility)
        return _render_element("div", f"chart chart-{size} {self._gutter_class}".strip(), svg)

    def _format_points(self, points: Iterable[Point]) -> str:
        return " ".join(
            f"{self.x.to_fraction(x) * _VIEWBOX_SIZE:.0f},{(1 - self.y.to_fraction(y)) * _VIEWBOX_SIZE:.0f}"
            for x, y in points
        )

    def _to_percentages(self, point: Point) -> tuple[str, str]:
        return f"{self.x.to_fraction(point[0]):.1%}", f"{1 - self.y.to_fraction(point[1]):.1%}"
