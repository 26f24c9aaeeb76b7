"""The generated pages of the manual."""

import re

import pytest

from audition.gateway.refusals import STATUS_OF_CODE
from audition.settings import setting_names
from scripts.reference import FOLDER, errors, pages

pytestmark = pytest.mark.pinned


@pytest.fixture(scope="module")
def generated():
    return pages()


@pytest.mark.parametrize("name", ["commands.md", "errors.md", "routes.md", "settings.md"])
def test_a_page_is_current_and_explains_every_row(generated, name):
    assert (FOLDER / name).read_text() == generated[name], "Run `make reference`."
    assert [row for row in generated[name].splitlines() if row.endswith("|  |")] == []


def test_every_setting_is_listed(generated):
    listed = re.findall(r"^\| `([\w.]+)` \|", generated["settings.md"], re.MULTILINE)
    assert sorted(listed) == sorted(setting_names())


def test_the_listed_statuses_are_the_gateways():
    listed = errors.meanings()
    assert {code: int(listed[code][0]) for code in STATUS_OF_CODE} == STATUS_OF_CODE
