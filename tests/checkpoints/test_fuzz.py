"""Whatever a header, an index or a config holds, only an InputError comes out."""

import copy
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from audition.checkpoints.contents import fitted_config
from audition.checkpoints.families import QUANTIZED_FAMILIES, Sizes
from audition.checkpoints.preflight import read_chat_model
from audition.checkpoints.schemes import layout_for
from audition.errors import InputError

WEIGHTS, INDEX, SHARD = "model.safetensors", "model.safetensors.index.json", "1.safetensors"
WORDS = [*sorted(QUANTIZED_FAMILIES), "gpt2", "F32", "I8", SHARD, "../x", "\ud800", "\0"]
KEYS = [*Sizes.model_fields, "num_experts", "text_config", "quantization_config", "auto_map"]
LEAVES = st.sampled_from([None, True, 0, -1, 1, 2, 32, 2**31, 2**64, 0.5, float("nan"), "", *WORDS])
VALUES = LEAVES | st.lists(LEAVES, max_size=3) | st.dictionaries(st.sampled_from(KEYS), LEAVES)
fuzz = settings(max_examples=150, derandomize=True, database=None, deadline=None)


class MemorySource:
    name = revision = "fuzzed"

    def __init__(self, files):
        self.files = files

    def read(self, file, start, length):
        return self.files[file][start : start + length], len(self.files[file])


@pytest.fixture(scope="module", params=["llama", "model-artifact"])
def files(zoo, request):
    return {path.name: path.read_bytes() for path in (zoo / request.param).iterdir()}


def split(weights):
    end = 8 + int.from_bytes(weights[:8], "little")
    return weights[8:end], weights[end:]


def mutated(data, text):
    """The JSON with a value replaced, added or removed at some depth, or with bytes spliced in."""
    if data.draw(st.integers(0, 4)) == 4:
        start = data.draw(st.integers(0, len(text)))
        return text[:start] + data.draw(st.binary(max_size=4)) + text[start + 2 :]
    document = json.loads(text)
    for _ in range(data.draw(st.integers(1, 2))):
        place = document
        while True:
            keys = [*place, *KEYS] if isinstance(place, dict) else range(len(place))
            key = data.draw(st.sampled_from(keys))
            inner = place.get(key) if isinstance(place, dict) else place[key]
            if not (inner and isinstance(inner, dict | list) and data.draw(st.integers(0, 3))):
                break
            place = inner
        place[key] = copy.deepcopy(data.draw(VALUES))
        if data.draw(st.integers(0, 4)) == 4:
            del place[key]
    return json.dumps(document).encode()


def read(files):
    try:
        checkpoint = read_chat_model(MemorySource(files))
    except InputError as error:
        str(error).encode()  # it will be stored and shown
        raise
    layout_for("w4a16", checkpoint)
    fitted_config(checkpoint.config, checkpoint.tensors)
    return checkpoint


@fuzz
@given(data=st.data())
def test_a_header(files, data):
    header, body = split(files[WEIGHTS])
    header = mutated(data, header)
    weights = len(header).to_bytes(8, "little") + header + body
    with suppress(InputError):
        for tensor in read(files | {WEIGHTS: weights}).tensors.values():
            assert 8 + len(header) <= tensor.offset <= len(weights) - tensor.bytes


@fuzz
@given(data=st.data())
def test_an_index(files, data):
    names = json.loads(split(files[WEIGHTS])[0]).keys() - {"__metadata__"}
    index = json.dumps({"weight_map": dict.fromkeys(sorted(names), SHARD)}).encode()
    sharded = {SHARD if file == WEIGHTS else file: content for file, content in files.items()}
    with suppress(InputError):
        assert read(sharded | {INDEX: mutated(data, index)}).tensors.keys() == names


@fuzz
@given(data=st.data())
def test_a_config(files, data):
    with suppress(InputError):
        assert read(files | {"config.json": mutated(data, files["config.json"])}).parameters > 0
