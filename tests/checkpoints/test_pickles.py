import resource

import pytest
import torch
from safetensors.torch import load_file, save_file

from audition.checkpoints.checkpoint import Checkpoint, read_shard
from audition.checkpoints.pickles import convert_pickle
from audition.checkpoints.source import FolderSource
from audition.errors import InputError
from tests.support.models import as_pickle, save_reward_model
from tests.support.serving import check


def test_a_file_that_cannot_be_written_is_not_the_submitters_fault(tmp_path):
    torch.save({"weight": torch.zeros(2**20)}, tmp_path / "pytorch_model.bin")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, usual[1]))
    try:
        with pytest.raises(OSError, match="File too large"):
            convert_pickle(tmp_path / "pytorch_model.bin", tmp_path / "model.safetensors", "It")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


SAVERS = {
    "zip.bin": torch.save,
    "legacy.bin": lambda state, file: torch.save(state, file, _use_new_zipfile_serialization=False),
    "model.safetensors": save_file,
}


@pytest.mark.parametrize("name", SAVERS)
def test_a_file_is_incomplete_wherever_it_was_cut(tmp_path, name):
    def read():
        source = FolderSource(tmp_path)
        shard = read_shard(source, name)
        with Checkpoint(source, {}, [shard]).open_stored(shard, tmp_path) as (_, tensors):
            return set(tensors)

    file = tmp_path / name
    SAVERS[name]({"a": torch.ones(10), "b": torch.ones(3, 3).half()}, file)
    assert read() == {"a", "b"}
    whole = file.read_bytes()
    for size in range(len(whole)):
        file.write_bytes(whole[:size])
        with pytest.raises(InputError, match=f"{name} in .* is incomplete.*Upload it again"):
            read()


def halve(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def test_preflight_sees_that_a_zip_is_incomplete(llama, tmp_path):
    reward = as_pickle(save_reward_model(tmp_path / "reward"))
    halve(reward / "pytorch_model.bin")
    with pytest.raises(InputError, match="reward is incomplete"):
        check(llama, reward_repo=str(reward))
    halve(as_pickle(llama) / "pytorch_model.bin")
    with pytest.raises(InputError, match=f"{llama.name} is incomplete"):
        check(llama)


def test_preflight_sees_that_a_legacy_file_is(llama):
    file, state = llama / "pytorch_model.bin", load_file(llama / "model.safetensors")
    SAVERS["legacy.bin"](state | {"lm_head.weight": state["model.embed_tokens.weight"]}, file)
    (llama / "model.safetensors").unlink()
    assert check(llama).model.pickled
    file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(InputError, match=r"pytorch_model.bin in .* is incomplete"):
        check(llama)
