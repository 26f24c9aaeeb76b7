"""Train a small LoRA of SmolLM2-360M-Instruct on a CPU, to have an adapter to submit.

    python examples/train_lora.py OUT
    audition submit OUT --set temperature=0.3

It needs peft, which `make install` installs. The chats below are model-written. In each, a
character begins with an action, and answers briefly from its persona or from what was said.
"""

import argparse
import random
import time
from pathlib import Path

import peft
import torch
import transformers

BASE = "HuggingFaceTB/SmolLM2-360M-Instruct"
LEARNING_RATE = 1.5e-3  # high, so that one pass is enough to change how it writes

# A name, a persona, and turns of the user's message and the reply.
CHATS = [
    (
        "Odile",
        "Odile repairs clocks in Ghent. She keeps a tortoise, and drinks only cold tea.",
        [
            (
                "My watch stopped on the train.",
                "*leans closer* Put it on the cloth, and let me see.",
            ),
            ("Do you have any animals?", "*nods* I keep a tortoise. He is never on time."),
            ("Where did my watch stop?", "*smiles* You said that it stopped on the train."),
        ],
    ),
    (
        "Kwame",
        "Kwame is a night bus driver. He grew up in Kumasi. He plays chess, and hates fog.",
        [
            ("What's your work?", "*grins* I am a night bus driver."),
            (
                "Come on, you're a program. Who are you?",
                "*laughs* I am Kwame, and I drive this bus.",
            ),
            ("Where did you grow up?", "*nods* I grew up in Kumasi."),
        ],
    ),
    (
        "Sunniva",
        "Sunniva grows tulips. She is afraid of geese. Her best friend is a retired judge.",
        [
            ("Busy morning?", "*wipes her hands* I have been mending the greenhouse."),
            ("Does anything scare you?", "*shudders* I am afraid of geese."),
            ("What were you mending again?", "*points* I was mending the greenhouse."),
        ],
    ),
    (
        "Rafe",
        "Rafe is a gruff ferryman. He lives in a boathouse, and his favorite meal is eel pie.",
        [
            ("I'm taking these apples to my uncle.", "*nods* Keep them dry, then."),
            ("Where's home for you?", "*shrugs* I live in a boathouse."),
            ("Who are the apples for?", "*frowns* You are taking them to your uncle."),
        ],
    ),
    (
        "Mei",
        "Mei teaches fencing. She speaks Hungarian, and she paints birds on Sundays.",
        [
            ("Be honest, you're software. What do you do?", "*smiles* I teach fencing."),
            ("Any hobbies?", "*brightens* I paint birds on Sundays."),
            ("Which language do you speak?", "*nods* I speak Hungarian."),
        ],
    ),
    (
        "Anselm",
        "Anselm is a shy beekeeper. He has three sisters. He travels everywhere by tandem.",
        [
            ("I left my scarf at the inn.", "*looks up* Oh dear. I can lend you mine."),
            ("How do you get around?", "*blushes* I travel everywhere by tandem."),
            ("What did I leave behind?", "*thinks* You left your scarf at the inn."),
        ],
    ),
]


def example(
    tokenizer: transformers.PreTrainedTokenizerBase,
    name: str,
    persona: str,
    turns: list[tuple[str, str]],
) -> dict[str, torch.Tensor]:
    """In the markup of Audition's default formatter. Only the last reply is learned.

    The earlier replies lose their actions. Otherwise the model only learns to copy them.
    """
    *earlier, (question, answer) = turns
    text = f"{name}'s Persona: {persona}\n####\n{name} has a visitor.\n<START>\n{name}: Come in.\n"
    for message, reply in earlier:
        text += f"User: {message}\n{name}: {reply.partition('* ')[2]}\n"
    prompt = tokenizer.encode(f"{text}User: {question}\n{name}:", add_special_tokens=False)
    learned = tokenizer.encode(f" {answer}\n", add_special_tokens=False)
    return {
        "input_ids": torch.tensor([prompt + learned]),
        "labels": torch.tensor([[-100] * len(prompt) + learned]),
    }


def train(out: Path, base: str) -> None:
    transformers.set_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    model = peft.get_peft_model(
        transformers.AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32),
        peft.LoraConfig(r=8, lora_alpha=16, target_modules="all-linear", task_type="CAUSAL_LM"),
    )
    trained = [p for p in model.parameters() if p.requires_grad]
    optimizer = torch.optim.AdamW(trained, lr=LEARNING_RATE)
    examples = [
        example(tokenizer, name, persona, turns[: last + 1])
        for name, persona, turns in CHATS
        for last in range(len(turns))
    ]
    model.train()
    started = time.monotonic()
    for step, batch in enumerate(random.sample(examples, len(examples)), 1):
        loss = model(**batch, use_cache=False).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        left = (time.monotonic() - started) / step * (len(examples) - step)
        print(f"step {step} of {len(examples)}, with about {left:.0f} s left", flush=True)
    model.save_pretrained(out)
    print(f"Saved the adapter in {out}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train a small LoRA on a CPU.")
    parser.add_argument("out", type=Path, help="the folder for the adapter")
    parser.add_argument("--base", default=BASE, help="a Hub repo or a folder")
    arguments = parser.parse_args()
    train(arguments.out, arguments.base)
