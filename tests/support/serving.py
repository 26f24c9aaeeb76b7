"""Taking a model folder through preflight and the quantizer to a predictor's reply."""

from unittest import mock

import numpy as np
import torch

from audition.checkpoints.damage import compare
from audition.checkpoints.folders import quantize_into
from audition.checkpoints.hub import Hub
from audition.checkpoints.preflight import preflight
from audition.checkpoints.source import FolderSource
from audition.checkpoints.tokenizer import ChatTokenizer
from audition.schemas.chat import ChatRequest
from audition.schemas.spec import GenerationParams, Spec
from audition.serving.config import PredictorConfig
from audition.serving.predictor import load_predictor
from audition.serving.sampler import Sampler
from tests.support.models import load_chat_model

_STEPS = 4


def check(folder, **fields):
    """Preflight, which never asks a Hub about a folder."""
    return preflight(Spec(model_repo=str(folder), **fields), Hub(""))


def served_kl(source, out, scheme="w8a16", reference=None):
    """From the source in transformers, over the logits that a reply's tokens were drawn from."""
    check(source, scheme=scheme)
    quantize_into(FolderSource(source), out, "cpu", scheme)
    params = GenerationParams(best_of=1, max_output_tokens=_STEPS, min_output_tokens=_STEPS)
    predictor = load_predictor(PredictorConfig(model=str(out), generation_params=params))
    with mock.patch.object(Sampler, "pick", autospec=True, side_effect=Sampler.pick) as pick:
        prediction = predictor.predict(ChatRequest(memory="Ines keeps the lighthouse.", seed=0))
    assert prediction.candidates[0].tokens == pick.call_count == _STEPS
    found = np.stack([call.args[1] for call in pick.call_args_list])
    reply = pick.call_args.args[2][: _STEPS - 1]
    ids = ChatTokenizer(FolderSource(out)).encode(prediction.model_input) + reply
    model = load_chat_model(reference or source, dtype=torch.float32)
    with torch.no_grad():
        expected = model(torch.tensor([ids])).logits[0, -_STEPS:]
    return compare(expected, torch.from_numpy(found)).mean_kl
