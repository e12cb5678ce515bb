"""Each shape that the declared messages can take."""

from datetime import date

from msgspec.structs import replace

from makoflow.domains.gpke.messages import (
    ABLEHNUNG,
    ANMELDUNG,
    BESTAETIGUNG,
    Ablehnung,
    Anmeldung,
    Anschrift,
    Bestaetigung,
    Kunde,
    Messlokation,
    Msb,
    Netzlokation,
    Produkt,
    ProduktCode,
    Produktpaket,
)
from makoflow.formats.aperak import ANERKENNUNG, FEHLERMELDUNG, Anerkennung, Fehler, Fehlermeldung
from tests.formats.wire import LF, NOW

MALO, DORMANT, GLN = "41373559241", "51238696781", "4012345000023"
BILANZKREIS = "9991000002082"
MSB = Msb(mp_id=LF)
MELOS = [
    Messlokation(melo="DE" + "1" * 31, msb=MSB, gmsb=LF),
    Messlokation(melo="DE" + "2" * 31, msb=Msb(mp_id=GLN, rolle="Z40", grundlage="Z20"), gmsb=LF),
]
NELOS = [Netzlokation(nelo="E1234567891", msb=GLN)]
REQUEST = Anmeldung(
    malo=MALO,
    beginn=date(2027, 2, 1),
    bilanzkreis="11XBEISPIEL-BK-Q",
    haushaltskunde=True,
    kunde=Kunde(name="Jäger"),
    anschrift=Anschrift(name="Jäger", strasse="Poststraße 3", plz="50667", ort="Köln"),
)
YES = Bestaetigung(
    malo=MALO, beginn=date(2027, 2, 1), grund="E03", ergaenzung="ZW7", msb=MSB, messlokationen=MELOS[:1]
)
NO = Ablehnung(grund="E03", code="A07", tree="E_0622")
FEHLER = Fehler(code="Z10", value=MALO, message="1", document="D1", vorgang="V1")

_FIXED_TERM = {"ende": date(2027, 7, 1), "ende_grund": "E01"}
_DORMANT = {"ergaenzung": "ZAP", "ruhende_malo": DORMANT}
_FORM_DORMANT = Produkt(code="9991000002925", eigenschaft="9991000002933")


def _refusing(*errors):
    return Fehlermeldung(interchange="R0", prepared=NOW, errors=list(errors))


_BY_DECLARATION = {
    ANMELDUNG: {
        "switch": REQUEST,
        "fixed-term move": replace(REQUEST, grund="E01", **_FIXED_TERM),
        "company": replace(REQUEST, haushaltskunde=False, kunde=Kunde(name="A+B: O'Neill?", firma=True)),
        "abroad": replace(REQUEST, anschrift=replace(REQUEST.anschrift, land="AT", plz="1010", ort="Wien")),
        "two customers": replace(
            REQUEST, weitere_kunden=[Kunde(name="Roth")], weitere_anschriften=[REQUEST.anschrift]
        ),
        "EnFG": replace(REQUEST, enfg="ZF9", enfg_grund="ZU5", weitere_enfg_gruende=["ZU6", "ZV0"]),
        "dormant": replace(REQUEST, haushaltskunde=None, **_DORMANT),
        "form a dormant MaLo": replace(
            REQUEST, malo=DORMANT, haushaltskunde=None, produkte=[_FORM_DORMANT], **_DORMANT
        ),
        "two packages": replace(
            REQUEST,
            produkte=[Produkt(paket=2, code=BILANZKREIS, wert="11XEXAMPLE-BK--J")],
            pakete=[Produktpaket(prioritaet="Z75"), Produktpaket(paket=2, prioritaet="Z76")],
        ),
        "product with a property": replace(
            REQUEST, produkte=[Produkt(code="9991000002008", eigenschaft="9991000002115")]
        ),
        "full name and address": replace(
            REQUEST,
            kunde=Kunde(name="Jäger", vorname="Eva", titel="Dr."),
            anschrift=replace(REQUEST.anschrift, strasse="Poststraße", hausnummer="3", ortsteil="Altstadt"),
        ),
    },
    BESTAETIGUNG: {
        "metered": YES,
        "fixed-term": replace(YES, **_FIXED_TERM),
        "flat-rate": replace(YES, ergaenzung="ZW6", msb=None, messlokationen=[]),
        "two Messlokationen": replace(YES, messlokationen=MELOS, paket=2),
        "dormant": replace(YES, msb=None, netzlokationen=NELOS, **_DORMANT),
        "two dormant": replace(
            YES, msb=None, netzlokationen=NELOS, weitere_ruhende_malos=["51481308448"], **_DORMANT
        ),
    },
    ABLEHNUNG: {
        **{code: replace(NO, code=code) for code in ("A02", "A04", "A07", "A08", "A09", "A37", "A46", "A47")},
        "A05": replace(
            NO, code="A05", produkte=[ProduktCode(code=BILANZKREIS), ProduktCode(code="9991000002008")]
        ),
        "A06": replace(NO, code="A06", pending_beginn=date(2027, 3, 1), next_processing=date(2027, 1, 7)),
        "A50": replace(NO, code="A50", tree="E_0623", lfa_code="A35", lfa=LF),
        "A50 by a GLN": replace(NO, code="A50", tree="E_0623", lfa_code="A32", lfa=GLN),
        "A99": replace(NO, code="A99", tree="E_0623", text="Zähler 1+2: wo ist's?"),
    },
    ANERKENNUNG: {
        "of a Vorgang": Anerkennung(interchange="R0", prepared=NOW, document="D1", vorgang="V1"),
        "of a message": Anerkennung(interchange="R0", prepared=NOW, document="D1"),
    },
    FEHLERMELDUNG: {
        "unknown ID": _refusing(FEHLER),
        "left the grid": _refusing(replace(FEHLER, code="Z16", new_nb=LF)),
        "of a message": _refusing(replace(FEHLER, code="Z31", value=None, vorgang=None, text="no NB")),
        "two errors": _refusing(
            replace(FEHLER, code="Z29", value=None, text="beginn is missing", place="DTM+92"),
            replace(
                FEHLER, code="Z35", value="4?1", text="malo is no MaLo-ID", place="MaLo", quote="LOC+Z16+4?1"
            ),
        ),
    },
}
VARIANTS = {
    f"{declaration.name} {name}": (declaration, value)
    for declaration, values in _BY_DECLARATION.items()
    for name, value in values.items()
}
