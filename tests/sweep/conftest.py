import pytest

from tests.support.sweeper import Sweeper


@pytest.fixture
def driver(make_driver):
    return make_driver({"character_minimum": 5}, stress={"requests": 1})


@pytest.fixture
def sweep(driver):
    return Sweeper(driver)
