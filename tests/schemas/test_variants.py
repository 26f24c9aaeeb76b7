from types import SimpleNamespace

import pytest

from audition.schemas.spec import Spec
from audition.schemas.variants import distinctions, variant_settings

WARM, SERVER = {"temperature": 0.7}, {"url": "https://one.test/v1", "model": "m"}


def set_apart(*entries):
    listed = []
    for number, entry in enumerate(entries):
        fields = {} if {"blend", "endpoint"} & entry.keys() else {"model_repo": "a/b"}
        spec = Spec(**fields | {name: value for name, value in entry.items() if name != "commit"})
        settings = variant_settings(spec.model_dump(mode="json"), entry.get("commit"), None, None)
        listed.append(SimpleNamespace(submission_id=f"v{number}", variant_settings=settings))
    return list(distinctions(listed).values())


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ([{}, {"model_name": "Twin"}], ["", ""]),
        ([{"generation_params": WARM}, {"model_repo": "c/d"}], ["", ""]),
        (
            [
                {"scheme": "fp8"},
                {"scheme": "fp8", "formatter": "chatml", "generation_params": WARM},
            ],
            ["default formatter, temperature", "formatter chatml, temperature 0.7"],
        ),
        ([{"commit": "a" * 40}, {}], ["", ""]),  # the second has not had its preflight
        ([{"commit": "a" * 40}, {"commit": "b" * 40}], ["commit aaaaaaa", "commit bbbbbbb"]),
        ([{"reward_repo": "/srv/x"}, {}], ["reward_repo local/x", "default reward_repo"]),
        ([{"blend": "a, b"}, {"blend": "a=3, b"}], ["blend a, b", "blend a=3, b=1"]),
        (
            [{"endpoint": SERVER}, {"endpoint": SERVER | {"url": "https://two.test/v1"}}],
            ["url https://one.test/v1", "url https://two.test/v1"],
        ),
    ],
)
def test_variants_show_only_what_differs(entries, expected):
    assert set_apart(*entries) == expected


def test_edited_templates_are_told_apart_without_being_quoted():
    first, second = set_apart(*({"formatter": {"response_template": text}} for text in "xy"))
    assert first != second
    assert first.startswith("formatter custom-")
