"""The JSON of the ERPs' calls, for one household in Berlin."""

from datetime import date, datetime
from decimal import Decimal

from makoflow.demo.erp import Json
from makoflow.demo.parties import NB, OLD_LF, OLD_MSB, UENB_ID, Party
from makoflow.fristen import berlin_time

MALO, MELO = "41373559241", "DE00056266802AO6G56M11SN51G21M24S"
_METER = "1EMH0004711000"
_PLACE = {"plz": "10115", "ort": "Berlin", "land": "DE"}
_HOME = {"strasse": "Hauptstraße", "hausnummer": "1", **_PLACE}
_VAT_PERCENT = 19


def midnight(day: date) -> str:
    return berlin_time(day).isoformat()


def anmeldung(malo: str, beginn: date, bilanzkreis: str = "11XBEISPIEL-BK-Q") -> Json:
    return {
        "malo": malo,
        "beginn": beginn.isoformat(),
        "bilanzkreis": bilanzkreis,
        "haushaltskunde": True,
        "kunde": {"name": "Muster"},
        "anschrift": {"name": "Muster", "strasse": "Hauptstraße 1", "plz": "10115", "ort": "Berlin"},
    }


def bestaetigung(msb: Party, melo: str = MELO) -> Json:
    return {"messlokationen": [{"melo": melo, "msb": {"mp_id": msb.mp_id}, "gmsb": OLD_MSB.mp_id}]}


def _customer(art: str, **more: object) -> Json:
    return {"art": art, "name": "Muster", "firma": False, **more}


def msb_anmeldung(beginn: date) -> Json:
    return {
        "melo": MELO,
        "grund": "E03",
        "geplanter_beginn": beginn.isoformat(),
        "personen": [_customer("Z07"), _customer("Z08", **_HOME), _customer("Z05", **_HOME)],
    }


def _merkmal(code: str | None, *values: str | Json, klasse: str | None = None) -> Json:
    werte = [{"code": each} if isinstance(each, str) else each for each in values]
    return {"klasse": klasse, "code": code, "werte": werte}


def _daten(art: str, references: dict[str, str], *merkmale: Json, product: Json | None = None) -> Json:
    return {
        "art": art,
        "referenzen": [{"art": kind, "wert": value} for kind, value in references.items()],
        "produkte": [{"art": "5", **product}] if product else [],
        "merkmale": merkmale,
    }


def msb_bestaetigung(msb: Party) -> Json:
    """The NB's Stammdaten: low voltage, a standard load profile, and a Ferraris meter read by hand."""
    malo, melo = {"Z18": MALO}, {"Z19": MELO}
    operator = {"code": "Z91", "kennung": msb.mp_id, "wert": "Z40", "zusatz": "Z19"}
    partners = [{"code": "Z89", "kennung": OLD_LF.mp_id}, {"code": "Z90", "kennung": UENB_ID}, operator]
    former = [{"code": code, "kennung": OLD_MSB.mp_id} for code in ("ZF0", "ZB4")]
    meter = _merkmal(
        "E13", "WSZ", {"code": "Z30", "wert": _METER}, "ETZ", "ERZ", {"code": "Z58", "wert": "Z07"}
    )
    once = _merkmal(None, {"code": "ZC9", "wert": "Z07"}, {"code": "Z88", "wert": "Z07"}, klasse="Z35")
    digits = _merkmal("Z33", {"wert": "6", "zusatz": "1"}, klasse="11")
    purposes = {"zweck_nb": "Z84", "zweck_lf": "Z47", "zweck_uenb": "Z85"}
    return {
        "malo": MALO,
        "turnusse": [{"art": "Z50", "bezug": MALO, "ablesung": "1231"}],
        "daten": [
            _daten("Z78", {"Z31": "9992000000026"}),
            _daten(
                "Z01",
                malo,
                _merkmal("Z07", klasse="Z30"),
                _merkmal("ZB3", *partners),
                _merkmal("E03", "E06"),
                _merkmal("Z83", "Z53"),
                _merkmal("ZA8", klasse="6"),
                _merkmal("ZC0"),
                _merkmal("ZE9", klasse="ZA2"),
            ),
            _daten("Z27", malo, product={"code": "9991000000044", "typ": "Z11", **purposes}),
            _daten(
                "Z18",
                melo,
                _merkmal("ZB3", operator, *former),
                _merkmal("E04", "E06"),
                _merkmal("Z82", klasse="Z01"),
                _merkmal("ZC3", klasse="Z32"),
            ),
            _daten("Z19", melo, once, product={"code": "9991000000151", "typ": "Z11"}),
            _daten("Z03", melo, meter, _merkmal("Z28", "DPA"), _merkmal("E12", "MMR")),
            _daten(
                "Z20",
                {"MG": _METER, **melo},
                _merkmal("ZE4", "ZD9"),
                digits,
                product={"code": "1-1:1.8.0", "typ": "SRW"},
            ),
        ],
        "personen": [
            _customer("Z07", melos=[MELO]),
            _customer("Z08", **_HOME),
            {"art": "Z03", "melos": [MELO], **_HOME},
            _customer("Z05", melos=[MELO], **_HOME),
        ],
    }


def geraetewechsel(day: date) -> Json:
    position = {"nummer": 1, "eigenschaften": [{"code": "ZD4"}], "geraetenummern": [_METER]}
    return {"meldepunkt": MELO, "termin": midnight(day), "leistung": "Z58", "positionen": [position]}


def rechnung(beginn: date, ende: date, now: datetime, zahlungsziel: date) -> Json:
    """The grid fee for 250 kWh."""
    kwh, price = 250, Decimal("0.08")
    net = round(kwh * price, 2)
    tax = round(net * _VAT_PERCENT / 100, 2)
    period = {"beginn": midnight(beginn), "ende": midnight(ende)}
    vat = {"steuersatz": str(_VAT_PERCENT), "steuerkategorie": "S"}
    article = {"position": 1, "artikel": "1-02-0-002", "artikelart": "Z09", "einheit": "KWH"}
    return {
        "pid": 31002,
        "kategorie": "380",
        "rechnungstyp": "MVR",
        "meldepunkt": MALO,
        **period,
        "verarbeitet": now.isoformat(),
        "zahlungsziel": midnight(zahlungsziel),
        "dokument": "LIEFERSCHEIN-1",
        "preise_von": NB.mp_id,
        "absender": {"name": "Beispiel Netz GmbH", "ust_id": "DE123456789", **_PLACE},
        "empfaenger": {"name": "Beispiel Strom GmbH", **_PLACE},
        "lieferstelle": _HOME,
        "positionen": [
            {**article, **period, **vat, "menge": str(kwh), "preis": str(price), "netto": str(net)}
        ],
        "steuern": [{**vat, "grundlage": str(net), "betrag": str(tax)}],
        "rechnungsbetrag": str(net + tax),
        "faellig": str(net + tax),
    }


def widerspruch(beginn: date) -> Json:
    return {
        "code": "A99",
        "text": f"Sie beliefern die Marktlokation seit dem {beginn:%d.%m.%Y}.",
        "kontakt": {"name": "Netzabrechnung", "kanaele": [{"art": "EM", "adresse": "netz@example.org"}]},
    }
