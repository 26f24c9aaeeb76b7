import re

import pytest

from audition.errors import InputError
from audition.settings import load_settings


def write(home, text, encoding="utf-8"):
    home.mkdir()
    (home / "audition.toml").write_text(text, encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_variables_win_over_the_file_key_by_key(home, monkeypatch, encoding):
    write(home, "[stress]\r\nrequests = 7\r\nmax_failures = 1\r\n", encoding)
    monkeypatch.setenv("AUDITION_STRESS__REQUESTS", "9")
    stress = load_settings().stress
    assert (stress.requests, stress.max_failures) == (9, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[stress]\nreqests = 7", "Did you mean requests?"),
        ("[stress]\nrequests = 0", "stress.requests"),
        ("requests = ", "not valid TOML"),
        ("[gates]\ncharacter_judge = './judge'", "absolute path"),
        ("[cluster]\ngpus = 1", "quantize_on_gpu"),
        ("[stress]\nrequests = true", "should be a number, not true"),
        ("[stress]\nmode = 'cluster'", "It belongs at the top level."),
        ("max_failures = 1", "It belongs under stress."),
        ("[stres]\nrequests = 1", "Did you mean stress?"),
        ("mode = cluster", "Text needs straight quotes"),
        ("reward_repo = 'my reward'", "not a Hugging Face repo"),
        ("hub_endpoint = 'huggingface.co'", "such as https://"),
        ("[gates]\ncharacter_judge = 'hf.co/a/b/tree/v2'", "takes no revision"),
        ("_env_prefix = 'X'", "no setting '_env_prefix'"),
        pytest.param("a = " + "[" * 9999, "nested too deeply", id="nesting"),
        ("home = '/elsewhere'", "AUDITION_HOME"),
    ],
)
def test_a_bad_file_is_explained(home, text, message):
    write(home, text)
    with pytest.raises(InputError, match=re.escape(message)):
        load_settings()


def test_values_as_people_paste_them(home, monkeypatch):
    write(
        home,
        """url = ""
        reward_repo = "https://huggingface.co/a/b/tree/v1"
        hub_endpoint = "https://mirror.example/ "
        gates.character_judge = " https://huggingface.co/c/d/tree/main"
        stress.requests = " 7"
        """,
    )
    for name, value in {"HOME": home, "MODE": "cluster", "AIRFLOW__PASSWORD": "a b "}.items():
        monkeypatch.setenv(f"AUDITION_{name}", f"{value}\r")  # from a .env file saved on Windows
    got = load_settings()
    assert (got.home, got.mode, got.url, got.stress.requests) == (home, "cluster", None, 7)
    assert (got.reward_repo, got.gates.character_judge) == ("a/b@v1", "c/d")
    assert got.hub_endpoint == "https://mirror.example"
    assert got.airflow.password.get_secret_value() == "a b "


def test_a_variable_of_an_unknown_table_is_not_ignored(monkeypatch):
    monkeypatch.setenv("AUDITION_STRESS_CHECK__REQUESTS", "1")
    with pytest.raises(InputError, match="mean AUDITION_STRESS__REQUESTS"):
        load_settings()


def test_a_misspelled_variable_is_not_ignored(monkeypatch):
    monkeypatch.setenv("AUDITION_SERVICE_PORT", "80")
    load_settings()
    monkeypatch.setenv("AUDITION_GATES_SAFETY_MINIMUM", "1")
    with pytest.raises(InputError, match="mean AUDITION_GATES__SAFETY_MINIMUM"):
        load_settings()
