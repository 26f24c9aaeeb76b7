"""Reading the messages out of a prompt that is plain text."""

import re

from audition.schemas.messages import Message

_ROLES = {
    **dict.fromkeys(("human", "user"), "user"),
    **dict.fromkeys(("assistant", "bot", "ai"), "assistant"),
    "system": "system",
}
_SPEAKER = re.compile(r"^[ \t]*+(\w[\w .'-]{0,39}+):(?=\s|\Z)", re.MULTILINE)


def messages_in(text: str) -> list[Message]:
    """A transcript has lines such as "Human: Hi". Any other text is one message from the user."""
    labels = list(_SPEAKER.finditer(text))
    roles = _ROLES if any(each[1].lower() in _ROLES for each in labels) else {}
    names: dict[str, str] = {}
    if len(labels) > 1 and labels[-1].end() == len(text) and labels[-1][1].lower() not in roles:
        # As in "Tom: Hi\nInes:", where the last line says who replies.
        names = {labels[-1][1]: "assistant"}
        other = next((each[1] for each in labels if each[1] not in names), None)
        if other and not roles and labels[0].start() == 0:
            names[other] = "user"
        elif not roles:
            names = {}
    turns = [each for each in labels if each[1] in names or each[1].lower() in roles]
    if not turns:
        return [Message.model_validate({"role": "user", "content": text})] if text else []

    # What comes first is about the chat, as a persona is, unless it is all there is to answer.
    opening = text[: turns[0].start()].strip()
    spoken = any(names.get(each[1], roles.get(each[1].lower())) == "user" for each in turns)
    found = [{"role": "system" if spoken else "user", "content": opening}] if opening else []
    for turn, end in zip(turns, [each.start() for each in turns[1:]] + [len(text)], strict=True):
        said = {"content": text[turn.end() : end].strip()}
        named = turn[1] in names
        role = names[turn[1]] if named else roles[turn[1].lower()]
        found.append(said | {"role": role} | ({"name": turn[1]} if named else {}))
    return list(map(Message.model_validate, found))
