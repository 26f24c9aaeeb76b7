from datetime import timedelta

import pytest
from sqlalchemy import text

from audition.errors import InputError
from audition.registry import keys
from audition.schemas.role import Role

HOUR = timedelta(hours=1)


@pytest.fixture
def session(registry):
    with registry.write() as session:
        yield session


def test_a_key_is_found_by_its_secret_which_is_not_stored(session):
    secret = keys.create(session, "ada", Role.VOTER)
    key = keys.find(session, secret)
    assert (key.name, key.role) == ("ada", Role.VOTER)
    assert keys.find(session, key.digest) is keys.find(session, secret[:-1]) is None
    assert secret[4:] not in str(session.execute(text("SELECT * FROM keys")).all())


def test_a_name_has_one_key_at_a_time(session):
    first = keys.create(session, "ada", Role.DEVELOPER)
    with pytest.raises(InputError, match="Revoke it first"):
        keys.create(session, "ada", Role.ADMIN)
    keys.revoke(session, "ada")
    second = keys.create(session, "ada", Role.DEVELOPER)
    assert (keys.find(session, first), keys.find(session, second).name) == (None, "ada")
    with pytest.raises(InputError, match="Did you mean ada"):
        keys.revoke(session, "adda")


@pytest.mark.parametrize("name", ["", "=1+1", "a b", "a\n", "a" * 65, "operator"])
def test_some_names_are_refused(session, name):
    with pytest.raises(InputError, match="name"):
        keys.create(session, name, Role.DEVELOPER)


def test_a_pass_ends_with_its_time_its_one_use_or_its_key(session):
    key = keys.find(session, keys.create(session, "ada", Role.VOTER))
    link, lasting = (
        keys.issue_login_token(session, key, HOUR, once=once) for once in (True, False)
    )
    assert keys.find_by_login_token(session, keys.issue_login_token(session, key, -HOUR)) is None
    assert keys.find_by_login_token(session, link) is keys.find(session, lasting) is None
    assert keys.find_by_login_token(session, link, once=True) == key
    keys.end_login_token(session, link)
    assert keys.find_by_login_token(session, link, once=True) is None
    assert [keys.find_by_login_token(session, lasting) for _ in range(2)] == [key, key]
    keys.revoke(session, "ada")
    assert keys.find_by_login_token(session, lasting) is None
