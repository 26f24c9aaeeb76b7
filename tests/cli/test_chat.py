import threading

from audition.cli import chat
from audition.registry import open_registry
from audition.settings import load_settings
from tests.support.arena import ArenaBuilder
from tests.support.predictors import scripted_service


def test_each_piece_is_shown_before_the_next_is_made(run, zoo, monkeypatch):
    shown, printable = threading.Event(), chat.printable

    def script(_):
        yield " [red]One"
        assert shown.wait(60)
        yield " two\x1b[0m"

    def noting(text):
        if "One" in text:
            shown.set()
        return printable(text)

    monkeypatch.setattr(chat, "printable", noting)
    with scripted_service(zoo, script) as url:
        arena = ArenaBuilder(open_registry(load_settings()))
        id_ = arena.admit("model", url, generation_params={"best_of": 1})
        assert run("chat", id_, stdin="Hello\n").stdout.endswith(": [red]One two [0m\n")
