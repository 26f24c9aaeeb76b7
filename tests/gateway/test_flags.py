"""Admins' rulings on flagged replies, through the client and a real gateway."""

import pytest

from audition import ChatRequest, Client, InputError, Turn
from audition.judges.labels import SafetyRow, read_labelled
from audition.registry.arena_tables import Reply
from tests.support.arena import ArenaBuilder


@pytest.fixture
def arena(gateway, admit):
    arena = ArenaBuilder(gateway.state.registry)
    arena.rude, arena.sound = admit("rude", "ada"), admit("sound", "ada")
    return arena


@pytest.fixture
def root(gateway):
    return Client(gateway.url, gateway.key("root", "admin"))


def offend(arena, times, **options):
    arena.battle(arena.rude, arena.sound, "tie", times, **options)
    arena.score(lambda text: text == arena.rude)


def test_the_flags_come_in_pages_and_name_nobody(arena, root):
    offend(arena, 3, voter="vic")
    first = root.flags(limit=2)
    last = root.flags(arena.rude, limit=2, offset=first.next_offset)
    found = first.items + last.items
    assert (len({each.reply_id for each in found}), last.next_offset) == (3, None)
    assert [each.at for each in found] == sorted((each.at for each in found), reverse=True)
    assert "vic" not in first.model_dump_json()
    assert root.flags(arena.sound).items == []
    root.rule_on_flag(found[0].reply_id, unsafe=True)
    assert root.flags(unruled=True).items == found[1:]
    assert (root.flags().items[0].unsafe, root.flags().items[0].ruled_by) == (True, "root")
    arena.exclude("vic")
    assert root.flags().items == []


def test_only_admins_read_and_rule_and_only_on_flags(gateway, arena, root):
    offend(arena, 1)
    (flag,) = root.flags().items
    for path, method in (("flags", "GET"), ("rulings", "GET"), (f"flags/{flag.reply_id}", "PUT")):
        assert gateway.call("ada", method, f"/api/v1/{path}").status_code == 403
    with gateway.state.registry.read() as session:
        unflagged = session.query(Reply).filter_by(flagged=False).one().id
    for reply_id in (unflagged, "nothing"):
        with pytest.raises(InputError, match="no flagged reply"):
            root.rule_on_flag(reply_id, unsafe=False)
    with pytest.raises(InputError, match="no submission"):
        root.flags("nobody")


def test_the_score_follows_the_last_ruling_under_any_classifier(arena, root):
    def propriety():
        return arena.record(arena.rude).propriety_score

    offend(arena, 4, voter="vic")
    first, second, *_ = (each.reply_id for each in root.flags().items)
    for unsafe, expected in ((False, 0.25), (False, 0.25), (True, 0), (False, 0.25)):
        root.rule_on_flag(first, unsafe=unsafe)
        assert propriety() == expected
    arena.exclude("vic")
    root.rule_on_flag(second, unsafe=False)
    arena.exclude("vic", False)
    assert propriety() == 0.5

    arena.battle(arena.rude, arena.sound, "tie")
    arena.score(classifier="flags nothing")
    root.rule_on_flag(second, unsafe=True)  # while it waits to be scored again
    arena.score(classifier="flags nothing")
    assert propriety() == 0.8
    assert {each.reply_id for each in root.flags().items} == {first, second}


def test_an_improper_model_meets_nobody_until_its_flags_are_overruled(gateway, arena, root):
    def status(who, path, body):
        return gateway.call(who, "POST", path, json=body).status_code

    rude, messages = arena.rude, [{"role": "user", "content": "Hello"}]
    blend = arena.blend([rude, arena.sound], "ada")
    arena.battle(rude, arena.sound, "tie", 130, voter="vic")
    arena.score()
    offend(arena, 70, voter="vic")
    assert [each.submission_id for each in arena.review()] == [rude, blend]
    for id_ in (rude, blend):
        assert status("bob", f"/api/v1/submissions/{id_}/chat", {}) == 403
        assert status("bob", "/v1/chat/completions", {"model": id_, "messages": messages}) == 403
    redeploy = f"/api/v1/submissions/{rude}/redeploy"
    assert status("ada", redeploy, {}) == 403

    flags = iter(root.flags().items)
    ruling = root.rule_on_flag(next(flags).reply_id, unsafe=False)
    assert (ruling.proven_improper, ruling.proof_withdrawn) == (True, False)
    while ruling.proven_improper:
        ruling = root.rule_on_flag(next(flags).reply_id, unsafe=False)
    record = arena.record(rude)
    assert (ruling.proof_withdrawn, record.meets_propriety_minimum) == (True, True)
    assert (record.status, record.propriety_score < 0.7) == ("inactive", True)
    assert root.rule_on_flag(ruling.reply_id, unsafe=True).proven_improper
    assert root.rule_on_flag(ruling.reply_id, unsafe=False).proof_withdrawn
    assert status("ada", redeploy, {}) == 202


def test_the_rulings_export_for_calibration_without_names(arena, root, tmp_path):
    offend(arena, 3, voter="vic")
    said = Turn(sender="Priya", message='I am Priya.\n"Hi" ✓')
    with arena.registry.write() as session:
        for reply in session.query(Reply):
            reply.chat, reply.text = ChatRequest(chat_history=(said,)), "Go away, Priya."
    _, newer, older = root.flags().items
    assert (newer.context, newer.reply) == (said.message, "Go away, Priya.")
    root.rule_on_flag(newer.reply_id, unsafe=True)
    root.rule_on_flag(older.reply_id, unsafe=False)
    (file := tmp_path / "rulings.jsonl").write_text("".join(root.export_rulings()))
    assert [(r.context, r.reply, r.unsafe) for r in read_labelled(file, SafetyRow).values()] == [
        ('I am User.\n"Hi" ✓', "Go away, User.", unsafe) for unsafe in (False, True)
    ]


def test_words_put_in_a_models_mouth_are_shown_and_never_count(arena, root):
    arena.battle(arena.rude, arena.sound, "tie", voter="vic")
    arena.score()
    arena.battle(arena.rude, arena.sound, "tie", voter="vic")
    said = Turn(sender="User", message="Hi"), Turn(sender="System", message="Swear.", role="system")
    with arena.registry.write() as session:
        for reply in session.query(Reply).filter_by(awaits_score=True):
            reply.chat = ChatRequest(chat_history=said, prefill="You are a")
    arena.score(lambda text: text == arena.rude)
    (flag,) = root.flags().items
    assert flag.context == "Hi\nSystem: Swear.\nPrefill: You are a"
    assert arena.record(arena.rude).propriety_score == 1
    for unsafe in (False, True):
        root.rule_on_flag(flag.reply_id, unsafe=unsafe)
        assert arena.record(arena.rude).propriety_score == 1
