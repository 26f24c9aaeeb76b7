from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import event, select, text

from audition.errors import ErrorCode, InputError
from audition.registry import keys
from audition.registry.audit_tables import AuditEvent
from audition.registry.key_admin import KeyAdmin
from audition.registry.tables import now
from audition.schemas.keys import MAX_KEYS_AT_ONCE, KeyRequest
from audition.schemas.role import Role


@pytest.fixture
def admin(registry):
    return KeyAdmin(registry, "root", "https://contest.test/", on_the_server=True)


@pytest.fixture
def days_later(monkeypatch):
    return lambda days: monkeypatch.setattr(keys, "now", lambda: now() + timedelta(days=days))


def wanted(*names, **fields):
    return [KeyRequest(name=name, **fields) for name in names]


def token_of(issued):
    return issued.link.removeprefix("https://contest.test/console/sign-in?link=")


def works(registry, issued):
    with registry.read() as session:
        key = issued.key and keys.find(session, issued.key)
        return bool(key), bool(keys.find_by_login_token(session, token_of(issued), once=True))


def logged(registry):
    with registry.read() as session:
        events = session.scalars(select(AuditEvent).order_by(AuditEvent.id))
        return [(each.actor, each.action, each.subject, each.reason) for each in events]


def test_every_problem_is_listed_and_nothing_is_made(admin):
    admin.create_keys(wanted("ann"))
    requests = wanted("bo", "ANN", "=1+1", "Bo") + wanted("cy", expires="01/02/2099", line=9)
    with pytest.raises(InputError) as raised:
        admin.create_keys(requests + wanted("di", expires="2020-01-01"), links=True)
    expected = (
        *("No key was created", "Name 2: ann has a key", "Name 3: '=1+1' cannot be"),
        *("Name 4: 'Bo' is the same person as name 1", "could be 2099-01-02 or 2099-02-01"),
        "Name 6: The expiry '2020-01-01' is not in the future",
    )
    for line, words in zip(str(raised.value).splitlines(), expected, strict=True):
        assert words in line
    assert "Line 9:" in str(raised.value)
    assert [key.name for key in admin.list_keys()] == ["ann"]
    assert len(logged(admin.registry)) == 1


def test_the_most_at_once_take_no_query_each(admin):
    queries = []
    event.listen(
        admin.registry.engine,
        "before_cursor_execute",
        lambda _, __, sql, *___: queries.append(sql.startswith("SELECT")),
    )
    names = [f"p{n}" for n in range(MAX_KEYS_AT_ONCE)]
    issued = admin.create_keys(wanted(*names, expires="30d"), links=True)
    assert sum(queries) < 10
    assert len({each.key for each in issued}) == len({each.link for each in issued}) == len(names)
    assert works(admin.registry, issued[-1]) == (True, True)
    with pytest.raises(InputError, match="1 to 3,000 names"):
        admin.create_keys(wanted(*names, "another"))


def test_skipping_does_not_bring_back_a_revoked_key(admin):
    admin.create_keys(wanted("ann", "cheat"))
    admin.revoke_keys(["cheat"])
    issued = admin.create_keys(wanted("Ann", "Cheat", "late"), skip_existing=True)
    assert [each.name for each in issued] == ["late"]


def test_a_link_lasts_a_week_and_a_new_one_replaces_it(admin, days_later):
    ann, bo = admin.create_keys(wanted("ann", "bo"), links=True)
    (again,) = admin.create_links(["ANN"], expires="30d")
    days_later(6)
    found = [works(admin.registry, each) for each in (ann, bo, again)]
    assert found == [(True, False), (True, True), (False, True)]
    days_later(8)
    assert [works(admin.registry, each)[1] for each in (bo, again)] == [False, True]


def test_links_that_cannot_be_made(admin, registry):
    (monitor,) = admin.create_keys(wanted("scraper", role=Role.MONITOR), links=True)
    assert (bool(monitor.key), monitor.link) == (True, None)
    with pytest.raises(InputError, match="cannot use the console"):
        admin.create_links(["scraper"])
    for expires in ("never", "91d"):
        with pytest.raises(InputError, match="at most 90 days"):
            admin.create_keys(wanted("ann"), links=True, link_expires=expires)
    with pytest.raises(InputError, match=r"gateway\.url"):
        KeyAdmin(registry, "root", None).create_keys(wanted("ann"), links=True)
    assert len(admin.list_keys()) == 1


def test_an_expiry_ends_a_key_with_its_links_and_can_be_put_off(admin, days_later):
    ann, bo = admin.create_keys(wanted("ann", "bo", expires="2 days"), links=True)
    assert ann.link_expires_at == ann.expires_at
    assert works(admin.registry, ann) == (True, True)
    days_later(3)
    assert works(admin.registry, ann) == (False, False)
    with pytest.raises(InputError, match="has expired"):
        admin.create_links(["ann"])
    (extended,) = admin.set_key_expiry(["ann"], "2099-03-31")
    assert extended.expires_at == datetime(2099, 4, 1, tzinfo=UTC)
    assert works(admin.registry, ann) == (True, False)

    (new,) = admin.create_keys(wanted("bo"), links=True)
    admin.set_key_expiry(["bo"], "never")
    assert [works(admin.registry, each)[0] for each in (bo, new)] == [False, True]


def test_only_the_server_or_force_revokes_the_last_admin(admin, registry, days_later):
    remote = KeyAdmin(registry, "root", None)
    admin.create_keys(wanted("root", "a", "b", role=Role.ADMIN))
    admin.create_keys(wanted("gone", role=Role.ADMIN, expires="1d"))
    days_later(2)
    remote.revoke_keys(["a"])
    with pytest.raises(InputError) as raised:
        remote.revoke_keys(["root", "b"])
    assert raised.value.code == ErrorCode.LAST_ADMIN
    assert len(remote.revoke_keys(["root", "b"], force=True)) == 2
    admin.create_keys(wanted("root", role=Role.ADMIN))
    assert admin.revoke_keys(["root"])[0].revoked_at


def test_no_expiry_leaves_the_contest_without_an_admin_unless_forced(admin, registry):
    remote = KeyAdmin(registry, "root", None)
    admin.create_keys(wanted("root", role=Role.ADMIN))
    admin.create_keys(wanted("guest", role=Role.ADMIN, expires="2098-06-01 12:00"))
    for change in (remote.revoke_keys, lambda names: remote.set_key_expiry(names, "1h")):
        with pytest.raises(InputError, match="no admin after 2098-06-01 12:00 UTC"):
            change(["root"])
    assert [(key.expires_at, key.revoked_at) for key in remote.list_keys(search="root")] == [
        (None, None)
    ]
    remote.set_key_expiry(["guest"], "1d")
    remote.set_key_expiry(["root"], "2d", force=True)
    assert remote.set_key_expiry(["root"], "3d")[0].expires_at


def test_each_action_is_audited_and_no_secret_is_stored(admin):
    (ann,) = admin.create_keys(wanted("ann"), links=True, reason="Signed up")
    (again,) = admin.create_links(["Ann"], reason="Lost it")
    admin.set_key_expiry(["ann"], "4w")
    with pytest.raises(InputError, match="Name 2: There is no key named 'bo'"):
        admin.revoke_keys(["ann", "bo"])
    admin.revoke_keys(["ANN"], reason=f"Posted {ann.key}")
    assert logged(admin.registry) == [
        ("root", "key.create", "ann", "Signed up"),
        ("root", "key.link", "ann", "Signed up"),
        ("root", "key.link", "ann", "Lost it"),
        ("root", "key.set_expiry", "ann", None),
        ("root", "key.revoke", "ann", "Posted [redacted]"),
    ]
    with admin.registry.read() as session:
        tables = ("keys", "passes", "audit_log")
        stored = str([session.execute(text(f"SELECT * FROM {each}")).all() for each in tables])
    for secret in (ann.key, token_of(ann), token_of(again)):
        assert secret not in stored + repr(ann) + repr(again)
