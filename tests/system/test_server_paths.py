import pytest

from audition.system.server_paths import HIDDEN, without_paths


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (
            "Could not delete /srv/audition/jobs/a.b.c1/x. Check it.",
            "Could not delete #. Check it.",
        ),
        ("[Errno 28] No space: '/srv/a b/c d'", "[Errno 28] No space: '#'"),
        ("No such file: '/srv/a b/model.safetensors'", "No such file: '#/model.safetensors'"),
        ('File "/usr/lib/python3.11/json.py", line 3', 'File "#/json.py", line 3'),
        ("/home/Jane Doe/my old home/artifacts/x is corrupt.", "# is corrupt."),
        ("/home/o'brien/Models for chat/a/b is gone", "# is gone"),
        ("It lies in /mnt/Program Files (x86)/a (see above).", "It lies in # (see above)."),
        ("It failed (/srv/a/config.json).", "It failed (#/config.json)."),
        ("Cannot copy /srv/a to /srv/b: full", "Cannot copy # to #: full"),
        ("/srv/a is not org/repo", "# is not org/repo"),
        ("In /srv/a. Try org/repo", "In #. Try org/repo"),
        ("file:///srv/my%20home/x and file://localhost/srv/x", "# and #"),
        ("at sqlite:////srv/registry.db.", "at #/registry.db."),
        ("PosixPath('/srv/a'), cwd=/srv/b, PATH=/a/b:/c/d", "PosixPath('#'), cwd=#, PATH=#:#"),
        ("'no file\\n/srv/a/b\\n'", "'no file\\n#\\n'"),
        ("Can't load '/srv/a'. It's in ~/.cache/huggingface", "Can't load '#'. It's in #"),
        ("/srv/modèles/模型/x", "#"),
    ],
)
def test_a_path_is_hidden(text, shown):
    assert without_paths(text) == shown.replace("#", HIDDEN)
    assert without_paths(without_paths(text)) == without_paths(text)


@pytest.mark.parametrize(
    "text",
    [
        "https://huggingface.co/org/repo/resolve/main/config.json?[redacted]",
        "http://[::1]:8000/tmp/v1 and s3://bucket/models/x",
        "org/repo has no onnx/model/config.json, and/or 10/10 in ms/token",
        "POST /models/submit, GET /feedback/x, /api/v1/personas and '/v1/chat/completions'",
        "Max retries exceeded with url: /org/repo/resolve/main",
        "an API with OpenAI's /moderations, or /console/sign-in",
        "</s> [/INST] {a}/b/c <x>/y/z a / b / c",
        "it said '/me smiles'",
    ],
)
def test_other_slashes_are_left_alone(text):
    assert without_paths(text) == text


@pytest.mark.parametrize("home", ["/data", "/api/a", "/srv/A, and B: the home of it all"])
def test_the_home_is_found_whatever_its_name(home, monkeypatch):
    monkeypatch.setenv("AUDITION_HOME", home)
    shown = without_paths(f"{home} is full, so {home}/artifacts/x is short. See https://a.b/data")
    assert shown == f"{HIDDEN} is full, so {HIDDEN} is short. See https://a.b/data"


def test_a_folder_can_be_kept():
    text = "/srv/my model/config.json differs from /srv/home/config.json"
    kept = f"/srv/my model/config.json differs from {HIDDEN}/config.json"
    assert without_paths(text, keep="/srv/my model") == kept


@pytest.mark.parametrize("piece", ["/a b", " /", "'/a", "/a ", '"/a b/', "file://", "/"])
def test_long_input_ends(piece):
    assert without_paths(f"{piece * 20_000}\nin /srv/a").endswith(f"\nin {HIDDEN}")
