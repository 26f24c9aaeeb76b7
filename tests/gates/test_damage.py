import pytest

from audition.artifacts.folder import FolderStore
from audition.artifacts.tensor_errors import stored_worst
from audition.checkpoints.checkpoint import read_checkpoint
from audition.checkpoints.folders import quantize_into
from audition.checkpoints.source import FolderSource
from audition.checkpoints.tokenizer import ChatTokenizer
from audition.gates.damage import TOKENS, chat_text, measure_damage
from tests.support.models import as_pickle, edit_tensors, mean_kl


@pytest.mark.parametrize(("scheme", "pickled"), [("w8a16", False), ("w4a16", True)])
def test_it_agrees_with_loading_both_models_in_transformers(llama, tmp_path, scheme, pickled):
    source, artifact = FolderSource(as_pickle(llama) if pickled else llama), tmp_path / "out"
    quantize_into(source, artifact, "cpu", scheme)
    damage = measure_damage(read_checkpoint(source), artifact, tmp_path)
    ids = ChatTokenizer(source).encode(chat_text())[:TOKENS]
    assert damage.mean_kl == pytest.approx(mean_kl(llama, artifact, ids), rel=0.05)
    assert 0.5 < damage.top1_agreement <= 1


def test_a_tensor_with_outliers_is_the_worst(llama, tmp_path):
    name = "model.layers.1.mlp.up_proj.weight"
    edit_tensors(llama, lambda tensors: tensors[name][:, 0].fill_(1))
    quantize_into(FolderSource(llama), tmp_path / "out", "cpu")
    worst, second, *_ = stored_worst(FolderStore(tmp_path), "out/")
    # Rounding errs by a step over the root of 12, here in 31 weights of a row whose norm is 1.14.
    assert (worst.name, worst.error) == (
        name,
        pytest.approx((31 / 12) ** 0.5 / 127 / 1.14, rel=0.1),
    )
    assert second.error < worst.error
