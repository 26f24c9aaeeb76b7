"""A report as one HTML file, which needs no server, script or network.

It is built as a tree, so users' text can only ever be text. The base install has no Jinja.
"""

from collections.abc import Iterator
from datetime import UTC
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

from audition.errors import UNSTORABLE
from audition.report import wording
from audition.report.charts import IntervalChart, sections_of
from audition.report.svg import svg_of
from audition.schemas.report import Contestant, Entrant, Example, Report, Takeaway

POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def report_html(report: Report) -> str:
    head = _tag("head")
    head.append(Element("meta", charset="utf-8"))
    head.append(Element("meta", {"http-equiv": "Content-Security-Policy", "content": POLICY}))
    head.append(Element("meta", name="viewport", content="width=device-width, initial-scale=1"))
    head.append(_tag("title", "Audition report"))
    head.append(_tag("style", files("audition.report").joinpath("page.css").read_text("utf-8")))
    page = _tag("html", head, _tag("body", *_sections(report)))
    page.set("lang", "en")
    text = tostring(page, encoding="unicode", method="html")
    return "<!doctype html>\n" + UNSTORABLE.sub("\ufffd", text) + "\n"


def _sections(report: Report) -> Iterator[Element]:
    yield _tag("p", f"Audition report, {report.at.astimezone(UTC):%Y-%m-%d %H:%M} UTC", of="muted")
    yield _tag(
        "section",
        _tag("h1", report.summary),
        *(_tag("p", note) for note in report.notes),
        _tag("p", wording.method_text(report), of="muted"),
        of=f"decision {report.decision}",
    )
    for heading, charts in sections_of(report).items():
        yield _tag("section", _tag("h2", heading), *map(_figure, charts))
    for each in report.contestants:
        yield _contestant(each, is_winner=each.submission_id == report.winner)
    if report.baseline:
        yield _tag("section", *_entrant(report.baseline, "the baseline", "undecided"))


def _contestant(each: Contestant, *, is_winner: bool) -> Element:
    style = "worse" if each.obstacle else each.result
    section = _tag("section", *_entrant(each, wording.result_text(each), style))
    if each.examples:
        shown = map(_example, each.examples)
        section.append(_details("Battles won and lost", *shown, is_open=is_winner))
    if each.takeaway:
        parts = [part for one in each.takeaway for part in _takeaway(one)]
        lead = [_tag("p", wording.BLEND_NOTE)] * (len(each.takeaway) > 1)
        section.append(_details("How to take it away", *lead, *parts, is_open=is_winner))
    return section


def _entrant(each: Entrant, badge: str, style: str) -> Iterator[Element]:
    yield _tag("h2", each.submission_id, _tag("span", badge, of=f"badge {style}"))
    if each.display_name != each.submission_id:
        yield _tag("p", each.display_name, of="muted")
    yield _fields(wording.fields_of(each))


def _example(each: Example) -> Element:
    title = _tag("h3", "Won" if each.won else "Lost", of="better" if each.won else "worse")
    return _tag("div", title, _fields(wording.example_fields(each)), of="example")


def _takeaway(part: Takeaway) -> Iterator[Element]:
    if part.share < 1:
        yield _tag("h3", wording.share_text(part))
    yield from (_tag("p", note) for note in part.notes)
    yield _fields(wording.takeaway_fields(part), of="code")
    if part.command:
        yield _tag("pre", part.command)


def _figure(chart: IntervalChart) -> Element:
    drawn = _tag("div", svg_of(chart), of="sideways")
    return _tag("figure", _tag("figcaption", chart.title), drawn)


def _fields(fields: wording.Fields, of: str = "") -> Element:
    cells = (cell for name, value in fields for cell in (_tag("dt", name), _tag("dd", value)))
    return _tag("dl", *cells, of=of)


def _details(title: str, *parts: Element, is_open: bool) -> Element:
    found = _tag("details", _tag("summary", title), *parts)
    found.attrib |= {"open": ""} if is_open else {}
    return found


def _tag(name: str, *content: str | Element, of: str = "") -> Element:
    """Any text comes first. `of` is its class."""
    found = Element(name, {"class": str(of)} if of else {})
    found.text = "".join(each for each in content if isinstance(each, str))
    found.extend([each for each in content if isinstance(each, Element)])
    return found
