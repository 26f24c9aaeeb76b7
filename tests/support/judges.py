"""Tiny judges and classifiers, built offline, that load as the real ones do."""

from collections.abc import Sequence
from pathlib import Path

import torch
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    PreTrainedTokenizerFast,
    T5Config,
    T5ForConditionalGeneration,
)

WORDS = ("<pad>", "</s>", "<unk>", "yes", "no", "I", "a", "am", "is", "the", "you")


def save_tiny_judge(folder: Path) -> Path:
    """Says yes only to a reply that is the claim itself.

    So it passes the controls, and a random model scores near 0. Its tokenizer does the comparing,
    and the model only learns to repeat that one word.
    """
    config = T5Config(
        vocab_size=len(WORDS),
        d_model=16,
        d_kv=8,
        d_ff=32,
        num_layers=1,
        num_heads=2,
        decoder_start_token_id=0,
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = T5ForConditionalGeneration(config).eval()
    verdicts = torch.tensor([[WORDS.index(word), WORDS.index("</s>")] for word in ("yes", "no")])
    optimizer = torch.optim.Rprop(model.parameters())
    with torch.enable_grad():
        for _ in range(20):
            optimizer.zero_grad()
            model(input_ids=verdicts, labels=verdicts[:, :1].clone()).loss.backward()
            optimizer.step()
    model.save_pretrained(folder)
    same = Regex(r'\A[\s\S]*answered "([^"]+)"\nHypothesis: \1\n[\s\S]*')
    other = Regex(r"\APremise[\s\S]*")
    _save_tokenizer(folder, [normalizers.Replace(same, "yes"), normalizers.Replace(other, "no")])
    return folder


def save_tiny_classifier(
    folder: Path,
    labels: Sequence[str] = ("safe", "unsafe"),
    biases: Sequence[float] = (5.0, -5.0),
    problem_type: str | None = None,
) -> Path:
    """A classifier whose logits are close to `biases` for any text. By default it flags nothing."""
    config = BertConfig(
        vocab_size=len(WORDS),
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        id2label=dict(enumerate(labels)),
        problem_type=problem_type,
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = BertForSequenceClassification(config)
    model.classifier.bias.data = torch.tensor(biases)
    model.save_pretrained(folder)
    _save_tokenizer(folder)
    return folder


def _save_tokenizer(folder: Path, rewrites: Sequence[normalizers.Normalizer] = ()) -> None:
    vocabulary = {word: index for index, word in enumerate(WORDS)}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="<unk>"))
    tokenizer.normalizer = normalizers.Sequence(list(rewrites))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing(
        single="$A </s>", special_tokens=[("</s>", vocabulary["</s>"])]
    )
    PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="<pad>", eos_token="</s>", unk_token="<unk>"
    ).save_pretrained(folder)
