"""What the AS4 listener says of certificates that end."""

from datetime import timedelta

from structlog.testing import capture_logs

from makoflow.gateway import as4
from tests.samples import NB
from tests.waiting import eventually


def test_the_log_names_the_certificates_that_end_soon_and_no_crl(world, monkeypatch):
    monkeypatch.setattr(as4, "EXPIRY_WARNING", timedelta(days=10_000))

    with capture_logs() as lines, world.station():
        eventually(lambda: lines)

    warned = [each for each in lines if each["event"] == "certificate_expiring"]
    assert {each["kind"] for each in warned} == {"own", "trust"}
    assert f"signing certificate of {NB}" in [each["name"] for each in warned]
