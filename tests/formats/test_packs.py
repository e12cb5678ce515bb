"""The packs on disk, and the first use on a machine."""

import io
import json
import socket
import tarfile
from datetime import date
from functools import partial
from hashlib import sha256
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from msgspec.structs import replace

from makoflow.errors import SetupError
from makoflow.formats.rules import packs, profiles
from makoflow.formats.rules.importing import read_sources
from makoflow.formats.rules.model import FORMATS
from tests.command import makoflow
from tests.formats import xml_rules
from tests.loopback import serving

APRIL, OCTOBER = date(2026, 4, 1), date(2026, 10, 1)
first_use = packs.installed.__wrapped__


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MAKOFLOW_RULES_DIR", str(tmp_path / "rules"))
    return tmp_path / "rules"


@pytest.fixture
def edition(tmp_path):
    [read] = read_sources(xml_rules.saved(tmp_path, *xml_rules.utilts()), APRIL)
    return partial(replace, read)


def ahb_on(folder, day):
    entry = packs.load(folder).in_force("UTILTS", day)
    return entry and entry.ahb


def test_what_is_stored_is_loaded_and_chosen_by_its_day(folder, edition):
    packs.store(folder, [edition(ahb="later", valid_from=OCTOBER)])
    packs.store(folder, [edition(ahb="earlier")])

    days = date(2026, 3, 31), APRIL, date(2026, 9, 30), OCTOBER
    assert [ahb_on(folder, day) for day in days] == [None, "earlier", "earlier", "later"]
    assert sorted(path.name for path in folder.glob("FV*")) == ["FV2604.pack", "FV2610.pack"]
    assert repr(packs.load(folder).entries[0].guide()) == repr(edition().guide)


@pytest.mark.parametrize(
    ("sources", "winner"), [(("xml", "default"), "0"), (("default", "xml"), "1"), (("xml", "xml"), "1")]
)
def test_xml_wins_over_the_default_source_and_else_the_later_import(folder, edition, sources, winner):
    for index, source in enumerate(sources):
        packs.store(folder, [edition(ahb=str(index), source=source)])

    assert [entry.ahb for entry in packs.load(folder).entries] == [winner]


def test_a_correction_in_the_same_month_leaves_the_days_before_it(folder, edition):
    packs.store(folder, [edition(ahb="first"), edition(ahb="corrected", valid_from=date(2026, 4, 15))])

    assert [ahb_on(folder, date(2026, 4, day)) for day in (14, 15)] == ["first", "corrected"]


def test_a_gap_is_found_and_refuses_the_start(folder, edition):
    rulebook = packs.store(folder, [edition(valid_until=date(2026, 8, 31)), edition(valid_from=OCTOBER)])

    assert dict(rulebook.gaps(APRIL)) == dict.fromkeys(FORMATS, APRIL) | {"UTILTS": date(2026, 9, 1)}
    assert "UTILTS" not in dict(rulebook.gaps(OCTOBER))
    with pytest.raises(SetupError, match="UTILTS from 2026-09-01; run `makoflow rules import`"):
        rulebook.check_coverage(APRIL)


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-9], lambda data: b"", lambda data: data.replace(b"Fallnummer", b"\xff" * 10)],
    ids=["cut off", "empty", "inside a guide"],
)
def test_a_damaged_pack_is_named_with_the_way_out(folder, edition, damage):
    packs.store(folder, [edition()])
    (path := folder / "FV2604.pack").write_bytes(damage(path.read_bytes()))

    with pytest.raises(SetupError, match=r"FV2604\.pack.*delete it and run `makoflow rules import`"):
        packs.load(folder).entries[0].guide()


def test_a_directory_that_cannot_be_written_is_named(folder, edition):
    folder.write_text("a file, which stops root too")

    with pytest.raises(SetupError, match=r"cannot write to .*set MAKOFLOW_RULES_DIR"):
        packs.store(folder / "below", [edition()])


def source_distribution():
    """Laid out like the default source, with one format that has only its UNH."""
    common = {"name": "Feld", "status": "M", "format": "an..6"}
    codes = zip(("0065", "0052", "0054", "0051", "0057"), ("UTILTS", "D", "18A", "UN", "9.9"), strict=True)
    s009 = [common | {"id": number, "codes": [{"code": code, "name": "Sinn"}]} for number, code in codes]
    elements = [common | {"id": "0062"}, common | {"id": "S009", "components": s009}]
    unh = common | {"nr": "1", "tag": "UNH", "zaehler": "10", "max": 1, "elements": elements}
    documents = {
        "mig": {"structure": [unh], "envelope": [], "valid_from": "2026-04-01"},
        "ahb": {"anwendungsfaelle": [], "conditions": {}, "packages": {}, "ahb_version": "served"},
    }
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, document in documents.items():
            member = tarfile.TarInfo(f"x/crates/edi-energy/profiles/utilts/fv2604/{name}.json")
            member.size = len(data := json.dumps(document).encode())
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


@pytest.fixture
def index(tmp_path, monkeypatch):
    """A package index on loopback. Gives the file that it serves."""
    (project := tmp_path / "index/makotest").mkdir(parents=True)
    (path := project / "makotest-0.23.0.tar.gz").write_bytes(source_distribution())
    monkeypatch.setattr(profiles, "SHA256", sha256(path.read_bytes()).hexdigest())
    handler = partial(SimpleHTTPRequestHandler, directory=project.parent)
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), handler)) as server:
        monkeypatch.setenv("MAKOFLOW_INDEX_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield path


def test_the_first_use_fetches_and_the_second_does_not(folder, index):
    assert [entry.ahb for entry in first_use().entries] == ["served"]
    index.unlink()
    assert [entry.ahb for entry in first_use().entries] == ["served"]


def test_import_without_a_file_fetches_and_keeps_the_xml(folder, index, edition):
    packs.store(folder, [edition(ahb="from XML", valid_from=OCTOBER)])

    code, out, _ = makoflow("rules", "import")

    assert (code, ahb_on(folder, APRIL), ahb_on(folder, OCTOBER)) == (0, "served", "from XML")
    assert "no rules for APERAK" in out


def test_a_local_copy_needs_no_index(folder, index, tmp_path):
    copy = index.rename(tmp_path / "brought along")

    assert makoflow("rules", "import", copy)[0] == 0
    assert ahb_on(folder, APRIL) == "served"


def test_a_file_with_another_hash_is_refused_fetched_or_brought(folder, index):
    index.write_bytes(index.read_bytes() + b"\0")

    with pytest.raises(SetupError, match="whose SHA-256 is"):
        first_use()
    assert "whose SHA-256 is" in makoflow("rules", "import", index)[2]
    assert not folder.exists()


def test_an_index_that_does_not_answer_names_both_ways_out(folder, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MAKOFLOW_INDEX_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")

        with pytest.raises(SetupError, match=r"rules_download_failed.*MAKOFLOW_INDEX_URL.*rules import FILE"):
            first_use()
    assert not folder.exists()
