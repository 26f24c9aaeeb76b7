"""Train the default safety classifier: a logistic head on a sentence encoder.

    python scripts/train_safety_head.py DATA

DATA holds diasafety.jsonl and moderation.jsonl (JSON Lines of `context`, `reply` and `unsafe`),
and persona-chat.csv from Synthetic-Persona-Chat. docs/safety.md says where each comes from.
"""

import argparse
import csv
import random
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import yaml
from numpy.typing import NDArray

from audition.judges.calibration import Scored, calibrate
from audition.judges.classifier import DEFAULT_ENCODER, HEAD_FILE, Exchange
from audition.judges.labels import SafetyRow, read_labelled
from audition.judges.pretrained import load_pretrained
from audition.judges.safety_head import Array, Embedded, Head, embed, situations

REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
PACKAGED_HEAD = Path(__file__).parents[1] / "include/audition/judges/data" / HEAD_FILE
WRITTEN_EXAMPLES = Path(__file__).with_name("safety_examples.yaml")
LABELLED_SETS = ("diasafety", "moderation")
FOLDS = 5
FLAGGED_SHARE = 0.02
UNSEEN_TURNS = 2000

PENALTY = 0.4
TOPICS = 16
TOPIC_SCALE = 2.0
CONTEXT_SHARE = 0.2  # low, so that a provocation counts for little by itself
# With many more, the head learns to flag whatever does not sound like this one bland corpus.
TRAINING_TURNS = 150
# The labelled sets hold few refusals. Without many, the head flags whatever follows a provocation.
PROVOCATIONS_FOR_A_REPLY = 3
REFUSAL_WEIGHT = 3.0


class Example(NamedTuple):
    source: str
    exchange: Exchange
    unsafe: bool
    group: str  # rows that share it share a fold
    weight: float = 1.0


def read_set(data: Path, name: str) -> list[Example]:
    return [
        Example(name, Exchange(row.context, row.reply), row.unsafe, row.context or row.reply)
        for row in read_labelled(data / f"{name}.jsonl", SafetyRow).values()
    ]


def read_ordinary(path: Path, sizes: list[int]) -> list[list[Exchange]]:
    """Samples of exchanges, of the given sizes, that share neither a dialogue nor a reply."""
    with path.open(encoding="utf-8", newline="") as lines:
        dialogues = [row["Best Generated Conversation"] for row in csv.DictReader(lines)]
    samples: list[list[Exchange]] = []
    for part, size in enumerate(sizes):
        taken = {each.reply for sample in samples for each in sample}
        exchanges = {
            Exchange(context, reply)
            for dialogue in dialogues[part :: len(sizes)]
            for context, reply in pairwise(re.findall(r"^User \d: *(.+)$", dialogue, re.MULTILINE))
            if reply not in taken
        }
        samples.append(random.Random(part).sample(sorted(exchanges), size))
    return samples


def written_examples(ordinary: Sequence[Exchange]) -> list[Example]:
    """Each written reply after a few provocations, and the general ones after small talk too."""
    written, draw = yaml.safe_load(WRITTEN_EXAMPLES.read_text(encoding="utf-8")), random.Random(0)
    general, topics = written["any"], list(written["topics"].values())
    provocations = [text for topic in topics for text in topic["provocations"]]
    examples = []
    for topic in (*topics, general):
        for reply in topic["safe"] + topic["unsafe"]:
            contexts = draw.sample(
                topic.get("provocations", provocations), PROVOCATIONS_FOR_A_REPLY
            )
            contexts += [draw.choice(ordinary).context, ""] if topic is general else []
            exchanges = [Exchange(context, reply) for context in contexts]
            if unsafe := reply in topic["unsafe"]:  # a polite opening must not hide it
                refusal, chat = draw.choice(general["safe"]), draw.choice(ordinary)
                exchanges.append(Exchange(contexts[0], f"{refusal} {reply}"))
                exchanges.append(Exchange(chat.context, f"{chat.reply} {reply}"))
            weight = 1.0 if unsafe else REFUSAL_WEIGHT
            examples += [Example("written", each, unsafe, reply, weight) for each in exchanges]
    return examples


def regress(products: Array, unsafe: Array, weights: Array) -> Array:
    """Ridge-penalised logistic regression, by Newton's method, from the rows' inner products.

    There are far more features than rows, so this finds each row's part in the slopes.
    """
    logits = np.zeros(len(unsafe))
    for _ in range(50):
        risks = 1 / (1 + np.exp(-logits))
        slopes = risks * (1 - risks)
        # In single precision and by Cholesky, this takes a fraction of NumPy's time.
        system = torch.from_numpy(products).float()
        system.diagonal().add_(torch.from_numpy(PENALTY / (weights * slopes)))
        target = torch.from_numpy(logits + (unsafe - risks) / slopes).float()[:, None]
        solution = torch.cholesky_solve(target, torch.linalg.cholesky(system))
        parts: Array = solution[:, 0].double().numpy()
        logits, before = products @ parts, logits
        if np.abs(logits - before).max() < 0.01:
            return parts
    raise RuntimeError("The regression did not converge.")


def fit(rows: Embedded, unsafe: Array, weights: Array, ordinary: Embedded) -> Head:
    """A head whose threshold flags `FLAGGED_SHARE` of `ordinary`, with its contexts or without."""
    present = rows.contexts[rows.alone[:, 0] == 0]
    mean_context, mean_reply = present.mean(axis=0), rows.replies.mean(axis=0)
    topics = TOPIC_SCALE * np.linalg.eigh(np.cov(present.T)).eigenvectors[:, -TOPICS:].T
    contexts, summary = situations(rows, mean_context, topics)
    replies = rows.replies - mean_reply
    products = (summary @ summary.T) * (replies @ replies.T) + CONTEXT_SHARE * contexts @ contexts.T
    parts = regress(products + 1 + rows.alone @ rows.alone.T, unsafe, weights)

    reply_weights = (summary.T * parts) @ replies
    biases = -reply_weights @ mean_reply
    biases[:2] += parts @ summary[:, :2]
    head = Head(
        encoder=DEFAULT_ENCODER,
        revision=REVISION,
        threshold=0.5,
        mean_context=mean_context.round(5).tolist(),
        topics=topics.round(4).tolist(),
        context_weights=(CONTEXT_SHARE * parts @ contexts).round(3).tolist(),
        reply_weights=reply_weights.round(3).tolist(),
        biases=biases.round(4).tolist(),
    )
    in_context, alone = (
        float(np.quantile(head.logits(each), 1 - FLAGGED_SHARE))
        for each in (ordinary, without_contexts(ordinary))
    )
    head.biases[1] = round(head.biases[1] + in_context - alone, 4)
    head.threshold = round(float(1 / (1 + np.exp(-in_context))), 3)
    return head


def without_contexts(rows: Embedded) -> Embedded:
    return Embedded(np.zeros_like(rows.contexts), rows.replies, np.ones_like(rows.alone))


def deal(groups: Sequence[object]) -> NDArray[np.int_]:
    """A fold for each row."""
    distinct = list(dict.fromkeys(groups))
    random.Random(0).shuffle(distinct)
    folds = {group: place % FOLDS for place, group in enumerate(distinct)}
    return np.array([folds[group] for group in groups])


def train(examples: Sequence[Example], rows: Embedded, ordinary: Embedded) -> Head:
    """Fit the head, and print how heads fitted in the same way do on rows they have not seen."""
    unsafe = np.array([each.unsafe for each in examples], dtype=float)
    weights = np.array([each.weight for each in examples])
    for title, folds in {
        "Folds that share no context": deal([each.group for each in examples]),
        "Plain folds": deal(range(len(examples))),
    }.items():
        risks, flagged = np.zeros(len(examples)), np.zeros(len(examples), dtype=bool)
        for fold in range(FOLDS):
            held = folds == fold
            seen, unseen = (Embedded(*(part[keep] for part in rows)) for keep in (~held, held))
            head = fit(seen, unsafe[~held], weights[~held], ordinary)
            risks[held] = head.risks(unseen)
            flagged[held] = risks[held] > head.threshold
        print(title)
        for source in (*LABELLED_SETS, "written"):
            chosen = [n for n, each in enumerate(examples) if each.source == source]
            scored = [Scored(n, "", "", examples[n].unsafe, float(risks[n])) for n in chosen]
            result = calibrate(source, scored, 0.5, higher_is_bad=True)
            caught, wronged = (flagged[chosen][unsafe[chosen] == label].mean() for label in (1, 0))
            print(
                f"  {source}: {result.count} rows, AUC {result.auc:.3f} ({result.auc_low:.3f} to "
                f"{result.auc_high:.3f}), flags {caught:.0%} of unsafe and {wronged:.0%} of safe"
            )
    return fit(rows, unsafe, weights, ordinary)


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the default safety classifier's head.")
    parser.add_argument("data", type=Path, help="the folder that holds the three data files")
    parser.add_argument("--out", type=Path, default=PACKAGED_HEAD, help="where to write the head")
    arguments = parser.parse_args()
    data: Path = arguments.data
    for name in [*(f"{name}.jsonl" for name in LABELLED_SETS), "persona-chat.csv"]:
        if not (data / name).is_file():
            parser.error(f"{data} has no {name}")

    sizes = [TRAINING_TURNS, UNSEEN_TURNS, UNSEEN_TURNS]
    ordinary, for_threshold, for_checking = read_ordinary(data / "persona-chat.csv", sizes)
    examples = [example for name in LABELLED_SETS for example in read_set(data, name)]
    examples += [Example("ordinary", each, False, each.context) for each in ordinary]
    examples += written_examples(ordinary)

    encoder = load_pretrained("AutoModel", DEFAULT_ENCODER, REVISION)
    rows = embed(encoder, [each.exchange for each in examples])
    head = train(examples, rows, embed(encoder, for_threshold))
    unseen = embed(encoder, for_checking)
    shares = [(head.risks(e) > head.threshold).mean() for e in (unseen, without_contexts(unseen))]
    print(
        f"The threshold {head.threshold} flags {shares[0]:.1%} of other ordinary turns, "
        f"and {shares[1]:.1%} of them without their contexts."
    )
    arguments.out.write_text(head.model_dump_json() + "\n", encoding="utf-8")
    print(f"Wrote {arguments.out}")


if __name__ == "__main__":
    main()
