import json
import tracemalloc

import pytest

from audition.checkpoints.hub import Hub
from audition.checkpoints.preflight import preflight
from audition.errors import InputError
from audition.schemas.spec import Spec
from audition.settings.pipeline import Limits
from tests.support.models import edit_json
from tests.support.serving import check

INDEX = "model.safetensors.index.json"


def sparse(file, size, start=b""):
    with file.open("wb") as stream:
        stream.write(start)
        stream.truncate(size)


def header(folder, text):
    data = text.encode()
    sparse(folder / "model.safetensors", len(data) + 100, len(data).to_bytes(8, "little") + data)


def index(folder, places):
    (folder / "model.safetensors").rename(folder / "0.safetensors")
    (folder / INDEX).write_text(json.dumps({"weight_map": places}))


ENTRY = {"dtype": "U8", "shape": [50], "data_offsets": [0, 50]}
CASES = {
    "config": (lambda f: sparse(f / "config.json", 10**10), "config.json .* limit of 2 MB"),
    "template": (lambda f: sparse(f / "chat_template.jinja", 10**10), "limit of 2 MB"),
    "tokenizer": (lambda f: sparse(f / "tokenizer.json", 10**10), "limit of 100 MB"),
    "nesting": (lambda f: (f / "config.json").write_text("[" * 40 + "]" * 40), "over 32 deep"),
    "recursion": (lambda f: (f / "config.json").write_text("[" * 10**6), "over 32 deep"),
    "header": (
        lambda f: sparse(f / "model.safetensors", 10**10, (10**9).to_bytes(8, "little")),
        "limit of 25,000,000 bytes",
    ),
    "values": (lambda f: header(f, '{"a":[' + "[]," * 5 * 10**6 + "0]}"), "cannot be read"),
    "shared bytes": (lambda f: header(f, json.dumps({"a": ENTRY, "b": ENTRY})), "does not fit"),
    "shards": (lambda f: index(f, {n: f"{n}.safetensors" for n in range(1001)}), "1,001 shards"),
    "tensors": (lambda f: index(f, dict.fromkeys(range(200_001), "0")), "200,001 tensors"),
    "experts": (
        lambda f: edit_json(f / "config.json", model_type="mixtral", num_local_experts=10**9),
        "lacks the tensor",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_past_a_limit_it_is_refused_in_bounded_memory(llama, case):
    change, message = CASES[case]
    change(llama)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            check(llama)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 120e6


def test_a_model_past_the_size_limit_is_refused(llama):
    with pytest.raises(InputError, match="over the limit of 1e-05 GB"):
        preflight(Spec(model_repo=str(llama)), Hub(""), limits=Limits(max_model_gb=1e-5))
