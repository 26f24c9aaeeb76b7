"""A chart of intervals as inline SVG, for the stand-alone page."""

from xml.etree.ElementTree import Element, SubElement

from audition.report.charts import IntervalChart

_WIDTH, _ROW, _AXIS = 880, 30, 26
_LEFT, _RIGHT = 270, 660  # of the plot, between the names and the figures
_NAME_LENGTH = 36


def svg_of(chart: IntervalChart) -> Element:
    bottom = len(chart.rows) * _ROW

    def x(value: float) -> float:
        return _LEFT + chart.at(value) / 100 * (_RIGHT - _LEFT)

    svg = Element("svg", {"viewBox": f"0 0 {_WIDTH} {bottom + _AXIS}", "role": "img"})
    SubElement(svg, "title").text = chart.title
    for tick in chart.ticks:
        style = "even" if tick == chart.even else "grid"
        _shape(svg, "line", style, x1=x(tick), x2=x(tick), y1=0, y2=bottom)
        _shape(svg, "text", "tick", x=x(tick), y=bottom + 17).text = chart.label(tick)
    for number, row in enumerate(chart.rows):
        y, group = (number + 0.5) * _ROW, SubElement(svg, "g", {"class": row.style})
        SubElement(group, "title").text = f"{row.name}: {row.text}"
        _shape(group, "text", "name", x=0, y=y + 4).text = _shortened(row.name)
        _shape(group, "line", "interval", x1=x(row.low), x2=x(row.high), y1=y, y2=y)
        _shape(group, "circle", "point", cx=x(row.value), cy=y, r=5)
        _shape(group, "text", "figure", x=_WIDTH, y=y + 4).text = row.text
    return svg


def _shape(parent: Element, tag: str, style: str, **places: float) -> Element:
    return SubElement(parent, tag, {"class": style} | {k: f"{v:.1f}" for k, v in places.items()})


def _shortened(name: str) -> str:
    """Variants' ids differ at their ends."""
    return name if len(name) <= _NAME_LENGTH else f"{name[: _NAME_LENGTH - 13]}…{name[-12:]}"
