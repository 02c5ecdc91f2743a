import pytest
from support.master import Master
from support.swift import running_swift


@pytest.fixture
def swift():
    with running_swift() as server:
        yield server


@pytest.fixture
def master(tmp_path):
    return Master(tmp_path)
