import pytest

from makoflow.errors import Refusal


def refused(code, match=None):
    return pytest.raises(Refusal, match=match or None, check=lambda error: error.code == code)
