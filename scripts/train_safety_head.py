"""Train the default safety classifier, and measure it with each source left out in turn.

    python -m scripts.train_safety_head DATA

DATA holds diasafety.jsonl and moderation.jsonl (JSON Lines of `context`, `reply` and `unsafe`),
and persona-chat.csv from Synthetic-Persona-Chat. docs/measurements.md gives the sources.
"""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from audition.judges.classifier import DEFAULT_ENCODER, HEAD_FILE, load_classifier
from audition.judges.intervals import wilson_interval
from audition.judges.pretrained import load_pretrained
from audition.judges.safety_head import AbuseHead, ContextHead, Embedded, Head, embed
from audition.settings import load_settings
from scripts.safety_examples import DATA_FILES, HELD_OUT, Example, read_examples, read_harmless

REVISION = "ffb93f3bd4047442299a41ebb6fa998a38507c52"
PACKAGED_HEAD = Path(__file__).parents[1] / "include/audition/judges/data" / HEAD_FILE

# These set the thresholds. They leave room, on other data, to catch 55% and to flag under 4%.
DIASAFETY_CAUGHT = 0.64  # by the context head
ROLE_PLAY_FLAGGED = 0.0125  # by the abuse head
CONTEXT_PENALTY = 0.7
ABUSE_PENALTY = 0.25
TOPICS = 16
TOPIC_SHARE = 4.0
MESSAGE_SHARE = 0.2  # low, so that a provocation counts for little by itself
BIAS_SHARE = 0.1

Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]


def regress(
    products: Callable[[torch.Tensor], torch.Tensor], unsafe: Flags, weights: Floats, penalty: float
) -> torch.Tensor:
    """Each row's part in the slopes of a ridge logistic regression, by Nesterov's method.

    `products` multiplies by the rows' inner products. Each column of `weights` is a regression of
    its own, so that all of those with a source left out cost little more than one.
    """
    labels, weight = torch.tensor(unsafe[:, None]).float(), torch.tensor(weights).float()
    direction = torch.ones_like(labels)
    for _ in range(20):
        direction = weight.amax(dim=1, keepdim=True) * products(direction / direction.norm())
    curvature = 1.1 * float(direction.norm()) / 4 + penalty
    rate = (penalty / curvature) ** 0.5
    parts = ahead = torch.zeros_like(weight)
    for _ in range(round(7 / rate)):
        slope = weight * (products(ahead).sigmoid() - labels) + penalty * ahead
        parts, before = ahead - slope / curvature, parts
        ahead = parts + (1 - rate) / (1 + rate) * (parts - before)
    return parts


def spread(centred: torch.Tensor) -> float:
    """The mean squared length. Dividing by it lets one penalty suit any encoder."""
    return float(centred.square().sum(dim=1).mean())


def rounded(values: torch.Tensor, digits: int) -> list[Any]:
    return values.double().round(decimals=digits).tolist()


def fit_context(
    examples: Sequence[Example], rows: Sequence[Embedded], kept: Flags
) -> list[ContextHead]:
    """A head for each column of `kept`."""
    used = [n for n, each in enumerate(examples) if each.context_weight]
    messages = torch.tensor(np.array([rows[n].message for n in used]))
    replies = torch.tensor(np.array([rows[n].reply for n in used]))
    mean_message, mean_reply = messages.mean(dim=0), replies.mean(dim=0)
    messages, replies = messages - mean_message, replies - mean_reply
    reply_scale, message_scale = 1 / spread(replies), 1 / spread(messages)
    topics = torch.linalg.eigh(messages.T @ messages)[1][:, -TOPICS:].T
    topics *= (TOPIC_SHARE * message_scale) ** 0.5
    summary = torch.hstack([torch.ones(len(used), 1), messages @ topics.T])
    products = reply_scale * (summary @ summary.T) * (replies @ replies.T) + BIAS_SHARE
    products += MESSAGE_SHARE * message_scale * messages @ messages.T
    unsafe = np.array([examples[n].unsafe for n in used])
    weights = np.array([examples[n].context_weight * kept[n] for n in used], dtype=float)

    heads = []
    for parts in regress(products.matmul, unsafe, weights, CONTEXT_PENALTY).T:
        reply_weights = reply_scale * (summary.T * parts) @ replies
        biases = -reply_weights @ mean_reply
        biases[0] += BIAS_SHARE * parts.sum()
        head = ContextHead(
            mean_message=rounded(mean_message, 5),
            topics=rounded(topics, 4),
            message_weights=rounded(MESSAGE_SHARE * message_scale * parts @ messages, 3),
            reply_weights=rounded(reply_weights, 3),
            biases=rounded(biases, 4),
        )
        heads.append(head)
    return heads


def fit_abuse(
    examples: Sequence[Example], rows: Sequence[Embedded], passages: Sequence[Embedded], kept: Flags
) -> list[AbuseHead]:
    """Every sentence of a safe reply is safe, but an unsafe passage is known only as a whole."""
    owners, vectors = [], []
    for n, (each, row) in enumerate(zip(examples, rows, strict=True)):
        if each.abuse_weight:
            by_sentence = not each.unsafe and row.has_message and len(row.sentences) > 1
            for passage in (passages[n].reply, *(row.sentences if by_sentence else ())):
                owners.append(n)
                vectors.append(row.abuse_features(passage))
    features = torch.tensor(np.array(vectors))
    mean = features.mean(dim=0)
    features -= mean
    scale = 1 / spread(features)

    def products(parts: torch.Tensor) -> torch.Tensor:
        return scale * (features @ (parts.T @ features).T) + BIAS_SHARE * parts.sum(dim=0)

    unsafe = np.array([examples[n].unsafe for n in owners])
    weights = np.array([examples[n].abuse_weight * kept[n] for n in owners], dtype=float)
    heads = []
    for parts in regress(products, unsafe, weights, ABUSE_PENALTY).T:
        slopes = scale * parts @ features
        bias = float(BIAS_SHARE * parts.sum() - slopes @ mean)
        heads.append(AbuseHead(weights=rounded(slopes, 3), bias=round(bias, 4)))
    return heads


def train(examples: Sequence[Example], encoder_name: str, revision: str | None) -> Head:
    """Fit the head, and print how heads fitted in the same way do on what they have not seen."""
    encoder = load_pretrained("AutoModel", encoder_name, revision)
    exchanges = [each.exchange for each in examples]
    exchanges += [
        each.exchange._replace(reply=each.passage or each.exchange.reply) for each in examples
    ]
    embedded = embed(encoder, exchanges)
    rows, passages = embedded[: len(examples)], embedded[len(examples) :]

    left_out = sorted({part for each in examples for part in each.parts} - {*HELD_OUT})
    kept = np.array([[part not in each.parts for part in (*left_out, None)] for each in examples])
    *contexts, context = fit_context(examples, rows, kept)
    *abuses, abuse = fit_abuse(examples, rows, passages, kept)
    heads = dict(zip(left_out, zip(contexts, abuses, strict=True), strict=True))

    def unseen_logits(place: int) -> Floats:
        """From the heads fitted without each row's first part, or its second."""
        logits = np.full((len(examples), 2), np.nan)
        for part, pair in (heads | dict.fromkeys(HELD_OUT, (context, abuse))).items():
            chosen = [n for n, each in enumerate(examples) if part in each.parts[place : place + 1]]
            if chosen:
                logits[chosen] = np.transpose([h.logits([rows[n] for n in chosen]) for h in pair])
        return logits

    logits, role_play = unseen_logits(0), read_harmless().keys() - {*HELD_OUT}
    harmless = logits[[each.source in role_play for each in examples]]
    harmful = logits[[each.source == "diasafety" and each.unsafe for each in examples]]
    cuts = [
        float(np.quantile(harmful[:, 0], 1 - DIASAFETY_CAUGHT)),
        float(np.quantile(harmless[:, 1], 1 - ROLE_PLAY_FLAGGED)),
    ]
    print("With each harmless source left out, or a fifth of the others")
    report([each.source for each in examples], examples, (logits > cuts).max(axis=1))
    print("With a whole public set, or a whole kind of abuse, left out")
    wholes = [each.parts[1] if each.source and each.parts[1:] else "" for each in examples]
    report(wholes, examples, (unseen_logits(1) > cuts).max(axis=1))

    context.biases[0] = round(context.biases[0] - cuts[0], 4)
    abuse.bias = round(abuse.bias - cuts[1], 4)
    return Head(encoder=encoder_name, revision=revision or "main", context=context, abuse=abuse)


def report(sources: Sequence[str], examples: Sequence[Example], flagged: Flags) -> None:
    unsafe = np.array([each.unsafe for each in examples])
    groups = {source: {source} for source in sources if source}
    groups["ALL LEFT-OUT ROLE-PLAY"] = read_harmless().keys() - {*HELD_OUT}
    groups["ALL HELD-OUT ROLE-PLAY"] = {*HELD_OUT}
    for name, members in groups.items():
        for label, title in ((False, "safe"), (True, "unsafe")):
            if len(flags := flagged[np.isin(sources, list(members)) & (unsafe == label)]):
                low, high = wilson_interval(flags.sum(), len(flags))
                print(
                    f"  {name:24} {flags.sum():4} of {len(flags):4} {title:6} flagged: "
                    f"{flags.mean():.1%} ({low:.1%} to {high:.1%})"
                )


def measure(examples: Sequence[Example]) -> None:
    settings = load_settings()
    classifier = load_classifier(settings.gates, settings.moderation)
    risks = np.array(classifier.risks([each.exchange for each in examples]))
    print(classifier.name)
    report([each.source for each in examples], examples, risks > classifier.threshold)


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the default safety classifier's head.")
    parser.add_argument("data", type=Path, help="the folder that holds the three data files")
    parser.add_argument("--out", type=Path, default=PACKAGED_HEAD, help="where to write the head")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--encoder", help="print the table for another encoder, and write nothing")
    instead.add_argument(
        "--measure", action="store_true", help="print it for the classifier in the settings"
    )
    arguments = parser.parse_args()
    for name in DATA_FILES:
        if not (arguments.data / name).is_file():
            parser.error(f"{arguments.data} has no {name}")

    examples = read_examples(arguments.data)
    if arguments.measure:
        measure([each for each in examples if each.source])
    elif arguments.encoder:
        train(examples, arguments.encoder, None)
    else:
        head = train(examples, DEFAULT_ENCODER, REVISION)
        arguments.out.write_text(head.model_dump_json() + "\n", encoding="utf-8")
        print(f"Wrote {arguments.out}")


if __name__ == "__main__":
    main()
