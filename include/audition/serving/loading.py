"""Loading an artifact with transformers, strictly."""

from pathlib import Path
from typing import Any

from audition.checkpoints.linear import use_onednn
from audition.errors import InputError, describe, is_out_of_resources
from audition.serving.allocator import mapping_large_blocks


@mapping_large_blocks()
def load_model(auto_class: str, folder: Path, role: str) -> Any:
    """A float32 model on the CPU. transformers fills missing weights with noise; this refuses."""
    import torch
    import transformers
    from huggingface_hub.errors import StrictDataclassError

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model, report = getattr(transformers, auto_class).from_pretrained(
            folder,
            dtype=torch.float32,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
    except (
        AssertionError,
        KeyError,
        RuntimeError,
        StrictDataclassError,
        TypeError,
        ValueError,
    ) as error:
        if is_out_of_resources(error):
            raise
        raise InputError(
            f"transformers cannot load the {role} ({describe(error):.300}). "
            "Check that it loads without remote code."
        ) from None
    if missing := report["missing_keys"]:
        raise InputError(f"The {role} lacks the tensor {min(missing)}. Save and upload it again.")
    use_onednn(model.eval())
    return model
