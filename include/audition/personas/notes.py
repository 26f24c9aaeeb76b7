"""What a persona's author should know of how a model will meet it."""

from collections.abc import Iterator

from audition.personas.macros import unexpanded
from audition.personas.persona import Persona
from audition.schemas.spec import GenerationParams
from audition.schemas.style import ROUGH_TOKEN

# Each model has its own tokenizer. They cut rare words further, and the template takes some too.
_ROUGH_TOKENS_PER_TOKEN = 0.88


def notes_on(persona: Persona) -> Iterator[str]:
    memory = persona.memory
    limit: int = GenerationParams.model_fields["max_input_tokens"].default
    ends = [token.end() for token in ROUGH_TOKEN.finditer(memory)]
    if len(ends) > (most := int(limit // 2 * _ROUGH_TOKENS_PER_TOKEN)):
        read = memory[: ends[most - 1]]
        if len(read.split()) > most / 4:
            share = f"{round(len(read.split()), -1):,} of its {len(memory.split()):,} words"
        else:  # a script with no spaces
            share = f"{round(len(read), -1):,} of its {len(memory):,} characters"
        yield (
            f"Its memory will be cut after about {share}, near {read[-40:].strip()!r}. A model "
            f"reads {limit // 2} tokens of it, at the default max_input_tokens of {limit}. "
            "Put what matters first."
        )
    if macros := unexpanded(f"{memory}\n{persona.prompt}\n{persona.greeting}"):
        yield f"These macros are unknown, and reach the model as written: {' '.join(macros):.200}"
