import pytest

from tests.processes import makoflow


@pytest.mark.parametrize("options", [[], ["--in-memory"]], ids=["embedded", "in-memory"])
def test_the_demo_shows_three_switches_with_their_pids_and_aperaks(options, tmp_path):
    result = makoflow("demo", *options, cwd=tmp_path)

    assert result.returncode == 0, result.stderr
    _, confirmed, rejected, lapsed = result.stdout.split("\n\n")
    for timeline, words in (
        (confirmed, ["-> 55001", "<- 55001", "-> APERAK 312", "<- APERAK 312", "<- 55002", "accepted"]),
        (rejected, ["-> 55003", "<- 55003", "A02", "rejected"]),
        (lapsed, ["frist_missed", "overdue", "A51 late", "accepted"]),
    ):
        assert [word for word in words if word not in timeline] == []
    assert list(tmp_path.iterdir()) == []
