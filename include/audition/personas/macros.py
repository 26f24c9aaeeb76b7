"""The macros of character cards, such as {{char}}: the V3 spec's, and SillyTavern's common ones.

Nothing is left to chance or to the clock, since every model must be asked the same.
"""

import re
from collections.abc import Mapping

from audition.errors import InputError
from audition.personas.persona import USER_NAME

MAX_EXPANDED = 1_000_000  # characters. A macro may repeat what others have made

_BRACES = re.compile(r"(\{\{(?!\{)|\}\})")
_ANGLED = re.compile(r"<(char|bot|user|group|charIfNotGroup)>", re.IGNORECASE)
_LONG_COMMENT = re.compile(r"\{\{//\}\}(?:(?!\{\{//).)*\{\{///\}\}", re.DOTALL)
_CALL = re.compile(r"\s*(//|[a-z_]+)(?:\s*::?|\s+|(?<=//)|$)(.*)", re.IGNORECASE | re.DOTALL)
_DICE = re.compile(r"(?:([0-9]{0,9})d)?([0-9]{1,9})([+-][0-9]{1,9})?")
_TRIM = "{{trim}}"
_UNEXPANDED = re.compile(r"\{\{[^{}]*\}\}")

_CHARACTER = ("char", "bot", "group", "charifnotgroup")
_SILENT = ("//", "comment", "hidden_key", "banned")
_FIXED = {
    "user": USER_NAME,
    "trim": _TRIM,  # it acts last, on the line breaks that the others have made too
    # `persona` describes the user, and `original` is the front end's own system prompt.
    **dict.fromkeys(("noop", "persona", "original"), ""),
    "time": "12:00 PM",
    "isotime": "12:00",
    "date": "June 2, 2025",
    "isodate": "2025-06-02",
    "weekday": "Monday",
    "idle_duration": "just now",
}


class Macros:
    """For one persona, whose texts share variables. `fields` are such as {{scenario}}."""

    def __init__(self, name: str, fields: Mapping[str, str] | None = None) -> None:
        # A name that is too long is refused later, and must not be multiplied first.
        self._fixed = _FIXED | dict.fromkeys(_CHARACTER, name[:200])
        self._fields = dict(fields or {})
        self._variables: dict[str, str] = {}
        self._made = 0

    def expand(self, text: str) -> str:
        """Inner macros first. Unknown ones stay."""
        text = _ANGLED.sub(r"{{\1}}", _LONG_COMMENT.sub("", text))
        unclosed: list[list[str]] = [[]]
        for piece in _BRACES.split(text):
            if piece == "{{":
                unclosed.append([])
            elif piece == "}}" and len(unclosed) > 1:
                value = self._replacement("".join(unclosed.pop()))
                unclosed[-1].append(value)
            else:
                unclosed[-1].append(piece)
        parts = "{{".join(map("".join, unclosed)).split(_TRIM)
        for after in range(1, len(parts)):
            parts[after - 1] = parts[after - 1].rstrip("\n")
            parts[after] = parts[after].lstrip("\n")
        return "".join(parts)

    def _replacement(self, inside: str) -> str:
        call = _CALL.fullmatch(inside)
        value = self._value(call[1].lower(), call[2]) if call else None
        value = "{{" + inside + "}}" if value is None else value
        self._made += len(value)
        if self._made > MAX_EXPANDED:
            raise InputError(f"its macros come to over {MAX_EXPANDED:,} characters.")
        return value

    def _value(self, macro: str, argument: str) -> str | None:
        match macro:
            case "random" | "pick" if argument:
                separator = "::" if "::" in argument else r"(?<!\\),"
                return re.split(separator, argument, maxsplit=1)[0].replace("\\,", ",").strip()
            case "roll":
                return _middle_roll(argument)
            case "reverse":
                return argument[::-1]
            case "newline" | "space" if re.fullmatch(r"[0-9]{0,3}", argument.strip()):
                return ("\n" if macro == "newline" else " ") * int(argument.strip() or 1)
            case "setvar" | "setglobalvar":
                variable, _, value = argument.partition("::")
                self._variables[variable.strip()] = value
                return ""
            case "getvar" | "getglobalvar":
                return self._variables.get(argument.strip(), "")
        if macro in self._fields and not argument:
            # Taken out meanwhile, as a field may name itself.
            text, self._fields[macro] = self._fields[macro], ""
            self._fields[macro] = self.expand(text)
            return self._fields[macro]
        return "" if macro in _SILENT else None if argument.strip() else self._fixed.get(macro)


def _middle_roll(formula: str) -> str | None:
    if not (dice := _DICE.fullmatch("".join(formula.lower().split()))):
        return None
    return str(int(dice[1] or 1) * (int(dice[2]) + 1) // 2 + int(dice[3] or 0))


def unexpanded(text: str) -> list[str]:
    return list(dict.fromkeys(_UNEXPANDED.findall(text)))
