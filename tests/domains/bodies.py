"""Where a generated message is not enough for a game: who plays it, and what its ERP must say."""

from makoflow.domains.locations.records import Link
from makoflow.domains.shapes.chart import roles_of
from makoflow.domains.shapes.drafts import codes_of
from makoflow.manual.particulars import GAS_ONLY, added_up
from makoflow.manual.samples import ANSCHRIFT, KEYS, KONTAKT, REGELZONE
from makoflow.process_ids import LOCATION, ProcessId
from makoflow.processors.records import COMMANDS, Command
from makoflow.streams.broker import Record
from tests.domains.samples import PARTIES, malo_number, melo_number

REPEATED = (
    "kategorie", "abonnement", "malo", "melo", "meldepunkt", "zaehlpunkt", "grund", "ergaenzung", "beginn",
    "ende", "geplanter_beginn", "aenderung_zum", "bilanzierungsbeginn", "bilanzierungsende",
)  # fmt: skip


def tell(participant, location, body):
    command = Command(at=participant.cluster.clock(), cause="test", opens=LOCATION, body=body)
    participant.cluster.broker.append(
        Record(COMMANDS, location.key, participant.cluster.codec.encode(command))
    )


def consistent(row, steps):
    """An invoice is refused both times by the same PID, since that fixes the Sparte."""
    refusals = [step.message for step in steps if row.name == "rechnung" and step.name == "reject"]
    twins = {step.at: step for step in row.steps if refusals and step.message is refusals[-1]}
    return [twins[step.at] if refusals and step.name == "reject" else step for step in steps]


def parties(row, steps):
    labels = list(row.between)
    for step in steps:
        if step.between:
            labels[step.by], labels[1 - step.by] = step.between
    is_gas = any(step.message.pid in GAS_ONLY for step in steps)
    return [
        PARTIES[side, row.sparten[side] or ("gas" if is_gas else "strom"), roles_of(labels[side])[0]]
        for side in (0, 1)
    ]


def anmeldung(place):
    return {
        "malo": malo_number(place),
        "beginn": "2027-06-01",
        "bilanzkreis": "11XBEISPIEL-BK-Q",
        "haushaltskunde": True,
        "kunde": {"name": "Muster"},
        "anschrift": dict(ANSCHRIFT),
    }


def special(game, step):
    """The calls that take no vocabulary's struct."""
    msb = PARTIES[0, "strom", "MSB"]
    if step.message.pid in (21037, 21038):
        return {"code": min(codes_of(step.trees(None)[0], step.verdict))} | (
            {"text": "Grund", "ansprechpartner": KONTAKT} if step.verdict == "no" else {}
        )
    if step.takes and game.row.name.startswith(("zp-", "zuordnungsermaechtigung")):
        return _balancing_call(game, step)
    return {
        55001: anmeldung(game.place),
        55002: {"messlokationen": [{"melo": melo_number(game.place), "msb": {"mp_id": msb}, "gmsb": msb}]},
        55003: {"code": "A02"},
        17113: {
            "leistung": "Z11",
            "meldepunkt": malo_number(game.place),
            "beginn": "2026-12-01T00:00:00+01:00",
            "ende": "2027-01-01T00:00:00+01:00",
            "kontakt": KONTAKT,
            "positionen": [{"obis": ["1-1:1.29.0"], "reklamation": "Z06", "reklamationstext": "fehlt"}],
        },
        **(_invoice_calls(game, step) if game.row.name == "rechnung" and not step.opens else {}),
    }.get(step.message.pid)


def _balancing_call(game, step):
    zaehlpunkt, ends = melo_number(game.place), "deaktivierung" in game.row.name
    if game.row.name.startswith("zuordnungsermaechtigung"):
        return {"ab": "2027-06-01", "lieferant": PARTIES[0, "strom", "LF"], **KEYS}
    if not step.opens:
        # The BIKO does not know a Zählpunkt that the game only deactivates.
        unknown = {"tree": "E_0018"} if step.message.pid == 55064 else {}
        return unknown if ends else {"pruefer": PARTIES[0, "strom", "BKV"]}
    if ends:
        return {"zaehlpunkt": zaehlpunkt, "ende": "2027-06-01"}
    own = {"bilanzkreis_von": "11XREDISPATCH--1"} if "aauez" in game.row.name else {}
    own |= {"art": "BK-SZR-A", "obis": ["1-1:1.29.0"]} if step.message.pid == 55062 else {}
    return {"zaehlpunkt": zaehlpunkt, "beginn": "2027-06-01", "regelzone": REGELZONE, **KEYS, **own}


def _invoice_calls(game, step):
    """For a 31001, whose plain refusal exists only in Gas."""
    return {
        33001: {},
        33002: {"gruende": [{"code": "28", "tree": "G_0081", "text": "Grund"}]},
        33003: {"gruende": [{"code": "A99", "text": "Grund"}]},
        33004: {"gruende": [{"code": "A99", "text": "Grund", "position": "1"}]},
        29001: {"code": "A99", "text": "Grund", "kontakt": KONTAKT},
    }


def adapted(game, step, fields):
    """Generated figures do not add up, and generated dates keep no Frist."""
    pid, is_gas = step.message.pid, game.parties[0].startswith("98")
    if step.message.type == "INVOIC":
        fields = added_up(fields)
    if pid in (55168, 44168):
        fields["geplanter_beginn"] = "2027-01-14"
    if pid in (21010, 21012):
        day = game.facts.get("geplanter_beginn", "2027-06-01")
        fields["termin"] = f"{day}T0{6 * is_gas}:00:00+0{1 + ('-06-' in day)}:00"
    if pid == 21029:
        fields |= {"geplant": None, "geplanter_tag": "2027-06-01"}
    if pid == 17007:
        is_once = any(each.message.pid == 13027 and each.to == "ended" for each in game.steps)
        fields["abonnement"] = game.facts["abonnement"] = "Z03" if is_once else "Z01"
    if pid in (17201, 17203, 17207) and step.to == "unsubscribed":
        # Otherwise it would end the subscription of another game.
        other = {"eigenschaften": [{"art": "Z05"}]} if pid == 17201 else {"bilanzkreis": "11XANDERER-BK--1"}
        fields["positionen"] = [other]
    if pid == 17103:
        # As a Lieferbeginn or an import would have done.
        link = Link([malo_number(game.place)])
        tell(game.market[game.parties[0]], ProcessId.of_location(game.parties[0], fields["meldepunkt"]), link)
    if pid in (31006, 31008):
        fields["zahlungsziel"] = "2027-01-15T00:00:00+01:00"
    if pid == 31010:
        # The AHB allows it only with a date before 2027.
        fields["datum"] = "2026-12-31T10:00:00+01:00"
        del fields["positionen"][0]["menge"], fields["positionen"][0]["preis"]
    if pid in (21039, 21043) and step.defaults.get("status") != "Z14":
        fields.setdefault(
            "text",
            "Grund"
            if fields["code"] == "A02" and fields.get("status_art", step.defaults.get("status_art")) == "Z38"
            else None,
        )
    return fields
