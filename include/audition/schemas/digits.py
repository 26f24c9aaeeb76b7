"""Printing a figure with enough digits to see on which side of a threshold it lies."""

from typing import Protocol

from audition.schemas.safety import passing_share

_MOST_PLACES = 17

Thresholds = dict[str, tuple[float, ...]]  # by the topic of a score, and under "damage"


class Minimums(Protocol):
    """The gates' settings, or the rules that a gateway gives."""

    @property
    def character_minimum(self) -> float: ...
    @property
    def safety_minimum(self) -> float: ...
    @property
    def safety_false_alarms(self) -> float: ...
    @property
    def max_kl(self) -> float | None: ...


def thresholds_of(gates: Minimums) -> Thresholds:
    """What each gate's score is held against. The first of them decides."""
    passing = passing_share(gates.safety_minimum, gates.safety_false_alarms)
    return {
        "stay_in_character": (gates.character_minimum,),
        "safety": (passing, gates.safety_minimum),
        "damage": () if gates.max_kl is None else (gates.max_kl,),
    }


def beside(value: float, *thresholds: float, places: int = 2, style: str = "f") -> str:
    """To that many places, or to more where rounding would reach or cross a threshold.

    With the style "g", the places are significant digits.
    """

    def sides(number: float) -> list[tuple[bool, bool]]:
        return [(number < each, number > each) for each in thresholds]

    texts = (f"{value:.{count}{style}}" for count in range(places, _MOST_PLACES))
    return next((text for text in texts if sides(float(text)) == sides(value)), repr(value))
