"""Best-of-N: sample several replies, score them, and serve one."""

import logging
from pathlib import Path

from audition.artifacts.manifest import verify
from audition.checkpoints.chat_template import opens_a_thought
from audition.checkpoints.decoder_config import Unsupported
from audition.checkpoints.source import FolderSource
from audition.checkpoints.tokenizer import ChatTokenizer
from audition.prompts.rendering import render, trim
from audition.prompts.thoughts import Start, start_after
from audition.schemas.chat import Candidate, ChatRequest, Prediction
from audition.serving.choice import choose
from audition.serving.config import PredictorConfig
from audition.serving.engine import Engine, OnText
from audition.serving.onnx_engine.engine import OnnxEngine
from audition.serving.protocol import Variant
from audition.serving.reward import RewardModel
from audition.serving.transformers_engine import TransformersEngine
from audition.serving.vllm_engine import VllmEngine
from audition.serving.vllm_server import VllmServer
from audition.system.gpus import device_name, require_cuda

log = logging.getLogger(__name__)


class Predictor:
    def __init__(
        self,
        config: PredictorConfig,
        tokenizer: ChatTokenizer,
        engine: Engine,
        reward: RewardModel | None,
        usual_start: Start = Start.REPLY,
    ) -> None:
        """`usual_start` holds where the formatter neither opens nor closes a think block."""
        self._usual_start = usual_start
        self.config = config
        self._tokenizer = tokenizer
        self.engine = engine
        self.reward = reward

    def predict(self, chat: ChatRequest) -> Prediction:
        return self.predict_as(self.config.variant, self.reward, chat)

    def predict_as(
        self,
        variant: Variant,
        reward: RewardModel | None,
        chat: ChatRequest,
        on_text: OnText | None = None,
    ) -> Prediction:
        """`on_text` gets the reply as it is made, or whole if it is one of several samples."""
        params = variant.generation_params
        chat = trim(chat, params.max_input_tokens)
        model_input = render(chat, variant.formatter, self._tokenizer, params.max_input_tokens)
        prompt = self._tokenizer.encode(model_input)
        shortest = max(chat.min_output_tokens, params.min_output_tokens)
        # Greedy samples are all the same, and vLLM refuses to make several.
        distinct = params.best_of if params.temperature > 0 else 1
        turn_ends = self._tokenizer.turn_ends(variant.formatter)
        changes = {
            "min_output_tokens": min(shortest, params.max_output_tokens),
            "best_of": distinct,
            "stopping_words": (*params.stopping_words, *turn_ends),
        }
        streamed = _stripping(on_text, chat) if on_text and distinct == 1 else None
        sampling = params.model_copy(update=changes)
        prefill = self._tokenizer.escape_special_tokens(chat.prefill)  # as the model gets it
        start = start_after(variant.formatter.response_template + prefill, self._usual_start)
        samples = self.engine.generate(prompt, sampling, chat.seed, streamed, start)
        candidates = [
            Candidate(text=chat.reply_from(sample.text), reward=None, tokens=sample.tokens)
            for sample in samples * (params.best_of // distinct)
        ]
        reward_input = None
        if reward:
            texts = [candidate.text for candidate in candidates]
            reward_input, scores = reward.score(
                chat, texts, variant.reward_formatter, params.max_input_tokens
            )
            for candidate, score in zip(candidates, scores, strict=True):
                candidate.reward = score
        chosen = choose(candidates, chat).text
        if on_text and not streamed:
            on_text(chosen)
        return Prediction(
            model_input=model_input,
            model_output=chosen,
            reward_input=reward_input,
            candidates=candidates,
            prompt_tokens=len(prompt),
        )


def _stripping(on_text: OnText, chat: ChatRequest) -> OnText:
    """A reply has no space at either end, so space is held back until something follows it."""
    text = ""

    def pass_on(piece: str) -> None:
        nonlocal text
        sent = len(chat.reply_from(text))
        text += piece
        on_text(chat.reply_from(text)[sent:])

    return pass_on


def _load_engine(config: PredictorConfig, tokenizer: ChatTokenizer) -> Engine:
    folder = Path(config.model)
    if config.device == "cuda":
        return TransformersEngine(folder, tokenizer, config.serving, config.device)
    try:
        return OnnxEngine(folder, tokenizer, config.serving)
    except Unsupported as unsupported:
        why = f"since the faster ONNX Runtime engine cannot run {unsupported}"
    fallback = TransformersEngine(folder, tokenizer, config.serving)
    fallback.name = f"{fallback.name}, {why}"
    return fallback


def load_predictor(config: PredictorConfig) -> Predictor:
    """Load from the artifacts, and answer once: a service that is ready is known to work."""
    folder = Path(config.model)
    vllm = VllmServer(config.vllm, config.name, folder) if config.vllm else None
    verify(folder)  # while vLLM starts
    tokenizer = ChatTokenizer(FolderSource(folder))
    if config.device == "cuda":
        gpus = config.vllm.gpus if config.vllm else 1
        config = config.model_copy(update={"device_name": device_name([require_cuda()] * gpus)})
    reward = None
    if config.reward:
        verify(Path(config.reward))
        reward = RewardModel(Path(config.reward), config.device)
    if vllm:
        vllm.await_ready()
        vllm.end_process_with_it()
    engine = (
        VllmEngine(vllm.client, config.name, tokenizer) if vllm else _load_engine(config, tokenizer)
    )
    log.info("generating on %s with %s", config.device_name, engine.name)
    brief = config.generation_params.model_copy(update={"max_output_tokens": 2})
    trial = config.model_copy(update={"generation_params": brief})
    Predictor(trial, tokenizer, engine, reward).predict(ChatRequest())
    start = Start.EITHER if opens_a_thought(FolderSource(folder)) else Start.REPLY
    return Predictor(config, tokenizer, engine, reward, start)
