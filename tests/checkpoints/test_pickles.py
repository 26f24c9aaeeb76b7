import resource

import pytest
import torch

from audition.checkpoints.pickles import convert_pickle


def test_a_file_that_cannot_be_written_is_not_the_submitters_fault(tmp_path):
    torch.save({"weight": torch.zeros(2**20)}, tmp_path / "pytorch_model.bin")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, usual[1]))
    try:
        with pytest.raises(OSError, match="File too large"):
            convert_pickle(tmp_path / "pytorch_model.bin", tmp_path / "model.safetensors", "It")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
