from audition.gateway.console import form
from audition.registry import submissions
from tests.support.adapters import save_adapter


def test_the_form_takes_an_adapter_with_another_base(gateway, visit, hub, zoo, tmp_path):
    lora = hub.publish("tiny/lora", save_adapter(tmp_path / "lora", zoo / "llama"))
    ada, values = visit("ada"), form.blank() | {"model_repo": lora, "scheme": "none"}
    assert (
        "Name the base in “Base model”" in ada.call("POST", "/submit/preflight", data=values).text
    )
    values["base_repo"] = "tiny/second"
    assert "tiny/second at " in ada.call("POST", "/submit/preflight", data=values).text
    ada.call("POST", "/submit", data=values)
    with gateway.state.registry.read() as session:
        spec = submissions.get(session, "tiny-lora_v1").spec
    assert (spec.base_repo, spec.scheme) == ("tiny/second", "none")
    assert "tiny/second" in ada.call("GET", "/submissions/tiny-lora_v1").text
    assert 'value="tiny/second"' in ada.call("GET", "/submit?from=tiny-lora_v1").text
