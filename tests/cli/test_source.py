import json
import re

import pytest

from audition.cli.source import spec_from
from audition.errors import InputError
from audition.schemas.flow import Flow
from audition.settings import Settings

YAML = "model_repo: a/b\nrevision: 0123\ngeneration_params:\n  temperature: 0.5\n  top_k: 7\n"
JSON = '{"model_repo": "a/b@0123", "temperature": "0.5", "top_k": 7}'


def read(file, text, encoding="utf-8", assignments=None, **flags):
    file.write_text(text, encoding)
    return spec_from(str(file), Settings(), assignments, **flags)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("name", "text"), [("s.yaml", YAML), ("s.json", JSON)])
def test_files_as_people_save_them(tmp_path, name, text, encoding):
    spec = read(tmp_path / name, text.replace("\n", "\r\n"), encoding)
    params = spec.generation_params
    assert (spec.model_repo, spec.revision, params.temperature, params.top_k) == (
        "a/b",
        "0123",
        0.5,
        7,
    )


@pytest.mark.parametrize(("name", "text"), [("s.yaml", YAML), ("s.json", JSON)])
def test_flags_win_over_the_file(tmp_path, name, text):
    assignments = ["top_k=3", 'stopping_words=["###"]']
    spec = read(tmp_path / name, text, assignments=assignments, model_name="Mine", scheme=None)
    params = spec.generation_params
    assert (params.temperature, params.top_k, params.stopping_words) == (0.5, 3, ("###",))
    assert spec.model_name == "Mine"


def test_a_folder_in_a_file_is_relative_to_the_file(llama):
    assert read(llama.parent / "s.yaml", "model_repo: ./llama").model_repo == str(llama)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("s.yaml", "model_repo: a/b\ntop_k: 1\ntop_k: 2", "'top_k' twice"),
        ("s.json", '{"model_repo": "a/b", "model_repo": "c/d"}', "'model_repo' twice"),
        ("s.json", '{"model_repo": "a/b",}', "line 1"),
        ("s.yaml", "[a/b, c/d]", "only `submit` and `check` take"),
        ("s.yaml", "# later", "should hold a submission"),
        ("s.json", "[]", "should hold a submission"),
        ("s.yaml", "- a/b\n" * 101, "lists 101 submissions. The most is 100"),
        ("s.yaml", "model_repo: ./nowhere", "no folder ./nowhere"),
        ("s.yaml", "model_repo: a/b\ngeneration_params: 3", "generation_params"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_explained(tmp_path, name, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(tmp_path / name, text)


def test_the_url_of_a_repos_file_is_not_a_submission_file():
    spec = spec_from("https://huggingface.co/a/b/blob/v2/config.json", Settings())
    assert (spec.model_repo, spec.revision) == ("a/b", "v2")


def test_a_record_pasted_whole_submits_the_same_again(driver, tmp_path):
    asked = {"model_name": "Mine", "formatter": "chatml", "temperature": 0.3, "best_of": 2}
    run = driver.open(Flow.SUBMISSION, {"model_repo": "tiny/llama", "scheme": "fp8", **asked})
    driver.stages(run, "preflight", "quantize")
    record, file = driver.record(run.submission_id), tmp_path / "record.json"
    text = record.model_dump_json()
    clean = {"model_repo": f"tiny/llama@{record.model_revision}", "reward_repo": "tiny/reward"}
    assert read(file, text) == read(file, json.dumps(clean | asked | {"scheme": "fp8"}))

    assert read(file, text, assignments=["best_of=3"]).generation_params.best_of == 3
    edited = text.replace('"model_repo":"tiny/llama"', '"model_repo":"tiny/second"')
    assert read(file, edited).revision is None, "the commit was the other repo's"
    with pytest.raises(InputError, match="best_of: is 2 at the top level and 3 under"):
        read(file, text.replace('"best_of":2', '"best_of":3', 1))
    with pytest.raises(InputError, match="Did you mean scheme"):
        read(file, text.replace("{", '{"sheme":"fp8",', 1))
