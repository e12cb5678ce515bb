import json

from makoflow.streams.blobs import CHUNK_BYTES
from tests.sample_family import FAULTS, SAMPLE, Ask, report
from tests.samples import LF, NB, anmeldung, anmeldungen, delivered, interchange, seen
from tests.waiting import eventually


def test_a_workflow_that_raises_stops_only_its_process_and_nothing_overtakes(kafka_market):
    market = kafka_market({NB: ["NB"]}, families=[SAMPLE], config={"kafka": {"partitions": 1}})
    nb = market[NB]
    broken, healthy = (nb.start("asking", LF, Ask(place)) for place in "PQ")
    FAULTS.add("bug")

    def heard(process):
        return [entry.data["text"] for entry in nb.timeline(process) if entry.event == "heard"]

    for reference, place, text in (("R1", "P", "bug"), ("R2", "P", "behind"), ("R3", "Q", "beside")):
        nb.store(report(reference, place, text))
    market.settle()
    (letter,) = nb.dead_letters()
    assert (letter.subject, heard(broken), heard(healthy), len(seen(market, LF))) == (
        broken,
        [],
        ["beside"],
        1,
    )
    assert "ZeroDivisionError('bug') at sample_family.py" in letter.reason

    FAULTS.clear()
    nb.restart()
    nb.order(letter, "rerun")

    assert (heard(broken), nb.dead_letters(), len(seen(market, LF))) == (["bug", "behind"], [], 3)


def test_size_is_no_reason_and_a_dead_letter_keeps_every_byte(site, inbox):
    numbers = [f"V{n}" for n in range(4000)]
    large = interchange("BIG", anmeldungen(*numbers))
    cut_off = interchange("CUT", anmeldung("V").replace("ß", "ss") * 4000)[:-40]
    assert len(cut_off) > 2 * CHUNK_BYTES
    site.up()

    assert [site.post(data).status_code for data in (cut_off, large)] == [202, 202]

    eventually(lambda: len(inbox.received) > len(numbers), 120)
    assert delivered(inbox) == sorted([("CONTRL 4 13", "CUT"), *(("312", number) for number in numbers)])
    letter = json.loads(site.cli("dead-letters", "list", "--json").stdout)
    assert (letter["code"], "cut off" in letter["reason"]) == ("interchange_unreadable", True)
    assert site.cli("dead-letters", "show", letter["id"]).stdout == cut_off.decode()
    assert site.cli("dead-letters", "rerun", letter["id"]).returncode == 0
    assert site.cli("dead-letters", "discard", letter["id"]).returncode == 0
    eventually(lambda: site.cli("dead-letters", "list").stdout == "")
    assert "dead_letter_unknown" in site.cli("dead-letters", "rerun", letter["id"]).stderr
