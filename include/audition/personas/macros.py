"""The macros of character cards, such as {{char}}."""

import re

from audition.personas.persona import USER_NAME

_NAME = re.compile(r"\{\{ *(char|user) *\}\}|<(char|bot|user)>", re.IGNORECASE)
_MACRO = re.compile(
    r"\{\{ *(//|(?:comment|hidden_key|random|pick|roll|reverse) *:)([^{}]*)\}\}", re.IGNORECASE
)


def expand(text: str, name: str) -> str:
    """Nothing is left to chance, since every model must be asked the same. Unknown macros stay."""
    # Names first: the other macros may hold them.
    text = _NAME.sub(lambda m: USER_NAME if (m[1] or m[2]).lower() == "user" else name, text)
    return _MACRO.sub(_value, text)


def _value(macro: re.Match[str]) -> str:
    argument = macro[2]
    match macro[1].rstrip(" :").lower():
        case "random" | "pick":
            separator = "::" if "::" in argument else r"(?<!\\),"
            first = re.split(separator, argument.removeprefix(":"), maxsplit=1)[0]
            return first.replace("\\,", ",").strip()
        case "roll":
            sides = re.fullmatch(r":? *1?[dD]([0-9]{1,9}) *|:? *([0-9]{1,9}) *", argument)
            return str((int(sides[1] or sides[2]) + 1) // 2) if sides else macro[0]
        case "reverse":
            return argument.removeprefix(":")[::-1]
    return ""
