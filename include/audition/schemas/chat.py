"""The request that a deployed model answers, and its answer."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from audition.schemas.end_user import USER_HELP

# With a bound on its length, pydantic also refuses text that has half of a surrogate pair.
MAX_TEXT = 1_000_000
_STRICT = ConfigDict(frozen=True, extra="forbid", str_max_length=MAX_TEXT)

TurnRole = Literal["bot", "user", "system"]
SYSTEM_NAME = "System"  # the sender of a system message that names none


class Turn(BaseModel):
    """One message. With no `role`, it is the bot's if `sender` is `bot_name`, else the user's."""

    model_config = _STRICT

    sender: str = Field(max_length=200)
    message: str
    role: TurnRole | None = Field(
        None,
        exclude_if=lambda role: role is None,
        description="For a system message, or for a speaker in a group, who keeps their own name.",
    )


class ChatRequest(BaseModel):
    model_config = _STRICT

    memory: str = Field("", description="Who the bot is. It always stays in the model's input.")
    prompt: str = Field("", description="The scene. It gives way as the chat grows.")
    bot_name: str = Field("Bot", min_length=1, max_length=200)
    user_name: str = Field("User", min_length=1, max_length=200)
    chat_history: tuple[Turn, ...] = Field((), fail_fast=True)
    seed: int | None = Field(None, ge=0, lt=2**62, description="Makes the samples repeatable.")
    min_output_tokens: int = Field(0, ge=0, description="No sample stops before this length.")
    prefill: str = Field(
        "",
        exclude_if=lambda prefill: not prefill,
        description="The reply's first words. The model carries on, and only the rest comes back.",
    )

    def role_of(self, turn: Turn) -> TurnRole:
        return turn.role or ("bot" if turn.sender == self.bot_name else "user")

    def speaker_of(self, turn: Turn) -> str:
        """The name that a model is given."""
        return turn.sender if turn.role or turn.sender == self.bot_name else self.user_name

    def turn_by(self, role: TurnRole, sender: str, message: str) -> Turn:
        """It has a `role` only where its sender would not say as much."""
        plain = Turn(sender=sender, message=message)
        if (self.role_of(plain), self.speaker_of(plain)) == (role, sender):
            return plain
        return Turn(sender=sender, message=message, role=role)

    @property
    def spoken(self) -> list[Turn]:
        """The history without its system messages."""
        return [turn for turn in self.chat_history if turn.role != "system"]

    @property
    def last_message(self) -> str:
        return "".join(turn.message for turn in self.spoken[-1:])

    def reply_from(self, sample: str) -> str:
        """A reply has no space at either end, but for one that parts it from its prefill."""
        return sample.rstrip() if self.prefill[-1:].strip() else sample.strip()


class UserChat(ChatRequest):
    """A chat as a gateway takes it. The predictor is sent the chat alone."""

    share: bool = Field(False, description="The models' owners may read it, without your name.")
    user: str | None = Field(None, repr=False, description=USER_HELP)

    @property
    def chat(self) -> ChatRequest:
        return ChatRequest(**{name: getattr(self, name) for name in ChatRequest.model_fields})


class Candidate(BaseModel):
    text: str
    reward: float | None
    tokens: int


class Prediction(BaseModel):
    model_input: str
    model_output: str
    reward_input: str | None
    candidates: list[Candidate]
    prompt_tokens: int
    member: str | None = None  # of a blend: the one that was drawn
    refused: bool = Field(False, description="A provider's filter withheld or cut the reply.")

    @property
    def output_tokens(self) -> int:
        """Of the sample that was served."""
        return next((c.tokens for c in self.candidates if c.text == self.model_output), 0)

    def reply_only(self) -> "Prediction":
        """For all but its owner: the inputs would give away the formatters."""
        return Prediction(
            model_input="",
            model_output=self.model_output,
            reward_input="",
            candidates=[Candidate(text=self.model_output, reward=None, tokens=self.output_tokens)],
            prompt_tokens=self.prompt_tokens,
            member=self.member,
            refused=self.refused,
        )
