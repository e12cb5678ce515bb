"""Valid messages with several instances of things, written by hand from the AHB of FV2610."""

from tests.formats import profiles
from tests.samples import LF, MALO, MELO, NB, interchange

MALO_2, TRANCHE = "51238696781", "20072281644"
MELO_2 = MELO[:-1] + "T"
GAS_NB, GAS_LF = "9800505300009", "9800044300007"
MSB = "9904446000007"
BOUNDS = ["202612312300", "202703312200", "202706302200"]


def at(qualifier, time):
    return f"DTM+{qualifier}:{time}?+00:303'"


def zeitraeume(*qualifiers):
    return "".join(
        f"RFF+{qualifier}::{number}'{at('Z25', BOUNDS[number - 1])}"
        + (at("Z26", BOUNDS[number]) if number < len(qualifiers) else "")
        for number, qualifier in enumerate(qualifiers, 1)
    )


def each(template, *values):
    return "".join(template.replace("#", str(value)) for value in values)


def strom(body, bgm="E03"):
    return interchange("R1", "IDE+24+V1'" + body, NB, LF, bgm=bgm)


def other(kind, bgm, head, body):
    return interchange("R1", body, NB, LF, kind, bgm, head)


def with_contact(*arguments):
    return recounted(other(*arguments).replace(b"'NAD+MR", _KONTAKT))


def netznutzung(*qualifiers):
    valid = [number for number, qualifier in enumerate(qualifiers, 1) if qualifier == "Z49"]
    artikel = "SEQ+Z45+#'PIA+Z02+{}'{}QTY+Z16:0:P1'QTY+Z37:0:P1'{}CCI+++ZB3'CAV+Z88:" + NB + "'"
    return strom(
        f"STS+7++ZX4'LOC+Z16+{MALO}'RFF+Z13:55218'{zeitraeume(*qualifiers)}"
        f"RFF+Z50:{valid[0]}'DTM+Z21:1231:106'DTM+Z09:2027:602'DTM+Z22:12:802'"
        + each("RFF+Z50:#'DTM+Z21:1231:106'DTM+Z22:12:802'", *valid[1:])
        + each("SEQ+Z01+#'CCI+++Z88'CAV+Z74:::Z09'CAV+Z73:::Z11'CAV+ZA7:::Z12'", *valid)
        + each(
            artikel.format("1-02-0-001:Z09", "", "")
            + artikel.format("1-02-0-002:Z09", "", "")
            + artikel.format("1-06-7-004:Z09", "QTY+Z38:1:H87'", "")
            + artikel.format("1-08-4-001:Z09", "", "")
            + artikel.format("1-10-1:Z10", "", ""),
            *valid,
        )
    )


_BILANZIERUNG = (
    f"CCI+++ZB3'CAV+Z90:{MSB}'CCI+Z18++10YDE-RWENET---I'CCI+Z19++11XBEISPIEL-BK-Q'CCI+Z20++11YR00000001234X'"
)
_SLP = "CCI+15++Z21'CAV+SLS'CCI+6++ZA8'CCI+++ZA6'CAV+E02'"
_PROFIL = "CCI+Z02++E01'CAV+H0'"
_ADRESSE = "Muster:Erika::::Z01+Hauptstr.::1+Berlin++10115+DE'"
_ZAEHLER = "CCI+++E13'CAV+MME:::Z04'CAV+Z30:::{}'CAV+{}'CAV+ERZ'CAV+Z58:::Z07'CCI+++Z28'CAV+DPA'"
_STELLEN = "CCI+++ZE4'CAV+ZD9'{}CCI+11++Z33'CAV+:::6:1'"
_ZWECKE = "+:Z84:Z16+:Z84:Z16+:Z85:Z16"
_KONTAKT = b"'CTA+IC+:Muster'COM+a@example.org:EM'NAD+MR"
_SMGW = "1ESY1160001234"
_MSB = f"CCI+++ZB3'CAV+Z91:{MSB}::Z39:Z19'"


def _tarif(number):
    stellen = _STELLEN.format(f"CCI+Z39++HN1'CCI+Z38++R{number}'")
    return f"SEQ+Z20+1'RFF+MG:Z1'PIA+5+1-1?:1.8.{number}:SRW'{stellen}CCI+++Z63:::T{number}'"


def _formel(zeitraum, *operands):
    text = f"SEQ+Z36'RFF+Z46:{zeitraum}'RFF+Z23:{operands[-1][0]}'", ""
    for step, source, operator in operands:
        is_melo = len(source) == 33
        text = (
            text[0],
            (
                f"{text[1]}SEQ+Z37+{step}'RFF+Z46:{zeitraum}'RFF+{'Z19' if is_melo else 'Z23'}:{source}'"
                f"CCI+++Z86'CAV+{operator}'" + "CCI+++Z87'CAV+Z71'" * is_melo
            ),
        )
    return text


_FORMELN = (
    _formel(1, (1, MELO, "Z69")),
    _formel(2, (1, MELO, "Z69"), (1, MELO_2, "Z70"), (2, "1", "Z83"), (3, "2", "Z82"), (3, MELO, "Z82")),
)
_YEAR = at(155, "202512312300") + at(156, "202612312300")


def position(number, quantity="QTY+47:3500:KWH'", amount="", price="0.08", tax=19, more=""):
    return (
        f"LIN+{number}++1-02-0-002:Z09'{quantity}{_YEAR}MOA+203:280'{amount}PRI+CAL:{price}'"
        f"TAX+7+VAT+++:::{tax}+S'{more}"
    )


def rechnung(positions, sums=""):
    firma = "::293++Stadtwerke:::::Z02+Hauptstr.::1+Berlin++10115+DE'"
    data = other(
        "INVOIC:D:06A:UN:2.8e",
        "380",
        f"{at(9, '202701032300')}{_YEAR}IMD++JVR'RFF+Z13:31002'RFF+ACE:L1'RFF+Z56:{NB}'",
        f"NAD+DP++++Weg::2+Köln++50667+DE'LOC+172+{MALO}'CUX+2:EUR:4'PYT+3'{at(265, '202701312300')}"
        f"{positions}UNS+S'MOA+77:1000'"
        + each(f"MOA+113:100'RFF+AFL:A#'{at(3, '202605312200')}", 1, 2)
        + f"{sums}MOA+9:800'TAX+7+VAT+++:::19+S'MOA+113:200'MOA+115:31.93'MOA+125:560'MOA+161:106.4'"
        "TAX+7+VAT+++:::7+S'MOA+125:280'MOA+161:19.6'",
    )
    data = data.replace(b"+DR1'", b"+DR1+9'").replace(b"::293'", firma.encode())
    return recounted(data.replace(b"'NAD+MR", b"'RFF+VA:DE123456789'NAD+MR"))


def recounted(data):
    body, _, end = data.rpartition(b"UNT+")
    return body + b"UNT+%d" % body[body.index(b"'UNH") :].count(b"'") + end[end.index(b"+") :]


def avis(pid, documents):
    body = f"CUX+2:EUR:11'{documents}UNS+S'MOA+12:0'"
    return other("REMADV:D:05A:UN:2.9e", "481" if pid == 33001 else "239", f"RFF+Z13:{pid}'", body)


def energiemenge(*quantities):
    body = f"UNS+D'NAD+DP'LOC+172+{MALO}'LIN+1'PIA+5+1-1?:1.9.0:SRW'{''.join(quantities)}"
    data = other("MSCONS:D:04B:UN:2.5", "7", "RFF+Z13:13019'", body)
    return data.replace(b"+DR1'", b"+DR1+9'").replace(b"0900+R1'", b"0900+R1++EM'")


_GAS_ZAEHLER = "SEQ+Z03'RFF+Z19:{}'CCI+++E13'CAV+BGZ'CAV+:::G4'CAV+Z30:::{}'CCI+++E12'CAV+MMR'"
_GAS_OBIS = "SEQ+Z20'RFF+{}'RFF+Z19:{}'PIA+5+7-20?:{}:SRW'CCI+++ZE4'CAV+ZD9'CCI+11++Z33'CAV+:::5:3'{}"


def _malo(malo, lieferant, prognose, richtung):
    menge = "QTY+31:3500:KWH'" * ("ZA6" in prognose)
    return (
        f"SEQ+Z01'RFF+Z18:{malo}'{menge}CCI+Z30++{richtung}'CCI+++ZB3'{lieferant}CAV+Z90:{MSB}'"
        f"CAV+Z91:{MSB}::Z39:Z19'CCI+++E03'CAV+E06'CCI+++Z83'CAV+Z53'CCI+6++ZA8'{prognose}"
        + ("CCI+++Z34'CAV+Z33'" if richtung == "Z06" else "CCI+ZA2++ZE9'")
    )


MESSAGES = {
    "55218, three Zeiträume": netznutzung("Z49", "Z49", "Z49"),
    "55218, a Zeitraum without data": netznutzung("Z53", "Z49", "Z53"),
    "55126, a profile, two profiles, and none": strom(
        f"STS+7++ZAN'LOC+Z16+{MALO}'RFF+Z13:55126'{zeitraeume('Z49', 'Z49', 'Z49')}"
        f"SEQ+Z01+1'QTY+31:3500:KWH'{_BILANZIERUNG}{_SLP}"
        f"SEQ+Z01+2'QTY+265:900:Z16'QTY+31:3500:KWH'{_BILANZIERUNG}CCI+15++Z21'CAV+TLS'{_SLP}CAV+E14'"
        f"SEQ+Z01+3'{_BILANZIERUNG}CCI+15++Z21'CAV+LGS'CCI+6++ZA9'CCI+++ZC0'"
        + each(f"SEQ+Z21+#'{_PROFIL}", 1, 2)
        + "SEQ+Z08+2'CCI+++Z12'CAV+S1'CCI+Z03++E01'CAV+T1'CCI+Z99++10400::89'"
    ),
    "55156, expected and present data": strom(
        f"STS+7++ZX3'LOC+Z16+{MALO}'RFF+Z13:55156'{zeitraeume('Z48', 'Z55')}{zeitraeume('Z47', 'Z47', 'Z54')}"
        f"SEQ+Z80+1'QTY+31:3000:KWH'{_SLP}"
        + each(f"SEQ+Z81+#'QTY+31:3500:KWH'{_SLP}", 1, 2)
        + f"SEQ+Z85+1'{_PROFIL}SEQ+Z86+2'{_PROFIL}",
        "Z88",
    ),
    "55156, two answers": strom(
        "STS+7++ZX3'"
        + each("STS+E01++A02:E_0611::#'", 1, 2)
        + f"LOC+Z16+{MALO}'RFF+Z13:55156'RFF+TN:V0'{zeitraeume('Z48', 'Z48')}"
        + each(f"SEQ+Z80+#'QTY+31:3000:KWH'{_SLP}", 1, 2)
    ),
    "55640, two tariffs and then one": strom(
        f"STS+7++ZX6+ZW4'LOC+Z16+{MALO}'RFF+Z13:55640'{zeitraeume('Z49', 'Z49')}"
        + each("RFF+Z50:#'DTM+752:1231:106'", 1, 2)
        + each(f"SEQ+Z02+1'PIA+5+1-1?:1.9.#:SRW{_ZWECKE}'CCI+++ZE4'CAV+ZD9'CCI+Z39++HN1'CCI+Z38++R#'", 1, 2)
        + f"SEQ+Z02+2'PIA+5+1-1?:1.9.0:SRW{_ZWECKE}'CCI+++ZE4'CAV+ZD9'"
    ),
    "55643, a meter gets a gateway": strom(
        f"STS+7++ZX7'LOC+Z17+{MELO}'RFF+Z13:55643'{zeitraeume('Z49', 'Z49', 'Z49')}"
        + each("SEQ+Z18+#'CCI+++E04'CAV+E06'", 1, 2, 3)
        + f"SEQ+Z03+1'{_ZAEHLER.format('Z1', 'ZTZ')}CCI+++E12'CAV+MMR'"
        + each(f"SEQ+Z03+#'RFF+Z14:{_SMGW}'{_ZAEHLER.format('Z1', 'ETZ')}", 2, 3)
        + _tarif(1)
        + _tarif(2)
        + each(f"SEQ+Z20+#'RFF+Z14:{_SMGW}'RFF+AGK:K1'PIA+5+1-65?:1.8.0:SRW'{_STELLEN.format('')}", 2, 3)
        + "SEQ+Z04+1'RFF+MG:Z1'CCI+++Z25'CAV+Z30:::W1'CAV+Z30:::W2'CAV+Z30:::W3'CAV+MIW:::50'"
        + "SEQ+Z04+2'RFF+MG:Z1'CCI+++Z25'CAV+Z30:::W4'CAV+MBW:::50'"
        + each("SEQ+Z05+#'RFF+MG:Z1'CCI+++Z26'CAV+Z30:::K1'CAV+LTE'", 2, 3)
        + each(f"SEQ+Z13+#'CCI+++Z75'CAV+Z30:::{_SMGW}'", 2, 3)
        + "".join(
            each(f"NAD+{address}RFF+Z46:#'", 1, 2, 3)
            for address in (
                "Z07+++Muster:::::Z01'",
                f"Z08+++{_ADRESSE}",
                "Z03++++Weg::2+Köln++50667+DE'",
                f"Z05+++{_ADRESSE}",
            )
        )
    ),
    "55648, a customer for each Zeitraum": strom(
        "STS+7++ZX7'"
        + each("STS+E01++A02:E_0415::#'", 1, 2)
        + f"LOC+Z17+{MELO}'RFF+Z13:55648'RFF+TN:V0'{zeitraeume('Z48', 'Z48')}"
        + each("NAD+Z39+++Muster #:::::Z01'RFF+Z46:#'", 1, 2)
    ),
    "23008, two MeLo without a fault": other(
        "INSRPT:D:10A:UN:1.1a",
        "4",
        "",
        "DOC+293+V1'RFF+Z13:23008'RFF+TN:V0'"
        + "".join(
            f"LIN+{number}'DTM+9:20270102:102'DTM+163:20270102:102'STS+Z06+Z09+ZB8'NAD+DP'LOC+172+{melo}'"
            for number, melo in enumerate([MELO, MELO_2], 1)
        ),
    ),
    "55002, two MeLo and two resources": strom(
        f"{at(92, BOUNDS[1])}{at(93, BOUNDS[2])}STS+7++E01+ZW7+E01'STS+E01++A51:E_0623'"
        f"LOC+Z18+E1688117482'LOC+Z16+{MALO}'LOC+Z19+C816417ST77'LOC+Z17+{MELO}'LOC+Z17+{MELO_2}'"
        f"RFF+Z13:55002'RFF+TN:V0'RFF+Z60:1'SEQ+ZD7'RFF+Z32:E1688117482'CCI+++ZB3'CAV+Z91:{MSB}::Z39'"
        f"SEQ+Z98'{_MSB}SEQ+ZF1'RFF+Z38:C816417ST77'CCI+++ZB3'CAV+Z91:{MSB}::Z39'"
        + each(f"SEQ+ZF3'RFF+Z19:#'{_MSB}CAV+ZF0:{MSB}'", MELO, MELO_2),
        "E01",
    ),
    "55168, a consumer and a producer with a Tranche": strom(
        f"{at(76, BOUNDS[1])}STS+7++E03'LOC+Z16+{MALO}'LOC+Z16+{MALO_2}'LOC+Z21+{TRANCHE}'"
        f"LOC+Z17+{MELO}'LOC+Z17+{MELO_2}'RFF+Z13:55168'"
        + each("RFF+Z50:#'DTM+752:1231:106'", MALO, MALO_2)
        + "SEQ+Z78'RFF+Z39'"
        + _malo(MALO, f"CAV+Z89:{LF}'", "CCI+++ZA6'CAV+E02'", "Z07")
        + _malo(MALO_2, "", "CCI+++ZC0'", "Z06")
        + each(f"SEQ+Z27'RFF+Z18:#'PIA+5+9991000000044:Z11{_ZWECKE}'", MALO, MALO_2)
        + f"SEQ+Z02'RFF+Z18:{MALO}'PIA+5+1-1?:1.9.0:SRW{_ZWECKE}'CCI+++ZE4'CAV+ZD9'"
        f"SEQ+Z02'RFF+Z18:{MALO_2}'PIA+5+1-1?:2.29.0:SRW{_ZWECKE}'"
        f"SEQ+Z15'RFF+Z20:{TRANCHE}'RFF+Z16:{MALO_2}'QTY+11:50:P1'CCI+++ZB3'CAV+Z89:{LF}'CCI+Z37++ZD1'"
        f"SEQ+Z16'RFF+Z20:{TRANCHE}'PIA+5+9991000000143:Z11{_ZWECKE}'"
        + each(
            f"SEQ+Z18'RFF+Z19:#'{_MSB}CAV+ZF0:{MSB}'CCI+++E04'CAV+E06'CCI+Z01++Z81'",
            MELO,
            MELO_2,
        )
        + each("SEQ+Z19'RFF+Z19:#'PIA+5+9991000000151:Z11'CCI+Z35'CAV+ZC9:::Z07'CAV+Z88:::Z07'", MELO, MELO_2)
        + f"SEQ+Z03'RFF+Z19:{MELO}'{_ZAEHLER.format('Z1', 'ETZ')}CCI+++E12'CAV+MMR'"
        f"SEQ+Z03'RFF+Z19:{MELO_2}'RFF+Z14:{_SMGW}'{_ZAEHLER.format('Z2', 'ETZ')}"
        f"SEQ+Z20'RFF+MG:Z1'RFF+Z19:{MELO}'PIA+5+1-1?:1.8.0:SRW'{_STELLEN.format('')}"
        f"SEQ+Z20'RFF+Z14:{_SMGW}'RFF+Z19:{MELO_2}'RFF+Z18:{MALO_2}'RFF+AGK:K1'PIA+5+1-65?:2.8.0:SRW'"
        f"{_STELLEN.format('')}SEQ+Z05'RFF+MG:Z2'CCI+++Z26'CAV+Z30:::K1'CAV+LTE'"
        f"SEQ+Z13'CCI+++Z75'CAV+Z30:::{_SMGW}'SEQ+Z21'RFF+Z18:{MALO}'{_PROFIL}"
        + each("NAD+Z07+++Muster:::::Z01'RFF+Z19:#'", MELO, MELO_2)
        + f"NAD+Z08+++{_ADRESSE}"
        + each("NAD+Z03++++Weg::2+Köln++50667+DE'RFF+Z19:#'", MELO, MELO_2)
        + each(f"NAD+Z05+++{_ADRESSE}RFF+Z19:#'", MELO, MELO_2),
        "E01",
    ),
    "44002, two meters and a converter": interchange(
        "R1",
        f"IDE+24+V1'{at(92, '202702010500')}{at(158, '202702010500')}STS+7++E03'STS+E01++E15:G_0012'"
        + each("LOC+172+#'", MALO, MELO, MELO_2)
        + f"RFF+Z13:44002'RFF+TN:V0'RFF+Z18:{MALO}'DTM+Z20:12:802'DTM+Z21:1231:106'DTM+Z09:2027:602'"
        "DTM+Z22:12:802'SEQ+Z01'QTY+31:20000:KWH'QTY+Y02:55.1234:KWH'CCI+Z19++THE0BFH000000001'"
        "CCI+Z21++37Z005053MH0000R'CCI+++Y01'CAV+Y03'CCI+++ZA6'CCI+++Z15'"
        "CCI+++Z88'CAV+Z74:::Z09'CAV+Z73:::Z11'CAV+ZB1:::Z14'"
        "SEQ+Z02'PIA+5+7-0?:33.86.0:SRW'CCI+++ZE4'CAV+ZD9'SEQ+Z02'PIA+5+7-0?:54.0.22:SRW'"
        "SEQ+Z07'RFF+Z10:7-0?:33.86.0'CCI+++Z08'CAV+TA'SEQ+Z12'QTY+Z16:0:P1'"
        + each(
            f"SEQ+Z18'RFF+Z19:#'CCI+++ZB3'CAV+Z91:{GAS_NB}::Z19'CAV+ZF0:{GAS_NB}'CCI+++Y02'CAV+Y04'",
            MELO,
            MELO_2,
        )
        + _GAS_ZAEHLER.format(MELO, "Z1")
        + _GAS_ZAEHLER.format(MELO_2, "Z2")
        + "SEQ+Z09'RFF+MG:Z2'CCI+++Z64'CAV+Z30:::U1'CAV+ZMU'"
        + _GAS_OBIS.format("MG:Z1", MELO, "3.0.0", "")
        + _GAS_OBIS.format("Z11:U1", MELO_2, "3.0.0", "CCI+++Z63:::Vb'")
        + _GAS_OBIS.format("Z11:U1", MELO_2, "3.2.0", "CCI+++Z63:::Vn'")
        + "SEQ+Z35'CCI+Z12++E01'CAV+D14::293'CCI+Z99++10400::89'NAD+Z09+++Muster:::::Z01'"
        f"NAD+Z04+++{_ADRESSE}NAD+DP++++Weg::2+Köln++50667+DE'"
        + each(f"NAD+Z05+++{_ADRESSE}RFF+Z19:#'", MELO, MELO_2),
        GAS_NB,
        GAS_LF,
        "UTILMD:D:11A:UN:G1.2",
    ),
    "25001, two formulas and a Zeitraum without": other(
        "UTILTS:D:18A:UN:1.1e",
        "Z36",
        "",
        f"IDE+24+V1'LOC+172+{MALO}'STS+Z23+Z33+1'STS+Z23+Z33+2'STS+Z23+Z40+3'RFF+Z13:25001'"
        + zeitraeume("Z49", "Z49", "Z49")
        + "".join(formel[part] for part in (0, 1) for formel in _FORMELN),
    ),
    "31002, rebates and two tax rates": rechnung(
        position(1, more="ALC+A+:Z01'PCD+3:10'MOA+25:280'MOA+Z01:28'")
        + position(2, "QTY+47:1:H87'QTY+136:365:DAY'", price="0.2::::DAY")
        + position(3, amount="MOA+131:-5'", tax=7, more="ALC+A+:Z04'PCD+3:2'")
        + position(4, amount="MOA+131:5'", more="ALC+A+:Z01'PCD+3:10'MOA+25:9'MOA+Z01:1'ALC+C+:Z03'PCD+3:2'")
        + position(5, amount="MOA+131:5'", more="ALC+A+:Z04'PCD+3:2'ALC+C+:Z05'"),
        "MOA+Z01:29'",
    ),
    "31002, a Sonderrechnung": recounted(
        rechnung(position(1))
        .replace(b"JVR'", b"SOR'GEI+Z01+Z08'GEI+Z01+Z02'")
        .replace(b"RFF+ACE:L1'", f"RFF+OI:R0'{at(171, BOUNDS[0])}".encode())
        .replace(b"RFF+AFL:A1'DTM+3:202605312200?+00:303'MOA+113:100'", b"")
        .replace(b"RFF+AFL:A2'DTM+3:202605312200?+00:303'", b"")
    ),
    "33001, invoices and credits": avis(
        33001,
        f"DOC+380+R1'MOA+9:100.5'MOA+12:100.50'{at(137, BOUNDS[0])}"
        f"DOC+389+R2'MOA+9:20'MOA+12:-20'{at(137, BOUNDS[0])}"
        f"DOC+457+R3'MOA+9:-80.5'MOA+12:-80.5'{at(137, BOUNDS[0])}"
        f"DOC+Z25+R4'MOA+9:0'MOA+12:0.00'{at(137, BOUNDS[0])}",
    ),
    "33003, different reasons": avis(
        33003,
        f"DOC+380+R1'MOA+9:100'MOA+12:0'{at(137, BOUNDS[0])}AJT+A01+E_0406'"
        f"DOC+380+R2'MOA+9:100'MOA+12:0'{at(137, BOUNDS[0])}RFF+ACW:C1'AJT+A02+E_0407'FTX+ABO+++Grund'"
        f"DOC+380+R3'MOA+9:100'MOA+12:0'{at(137, BOUNDS[0])}AJT+A74+E_0406'FTX+Z14+++A1:A2'"
        "AJT+A75+E_0406'RFF+AFL:R0'FTX+Z14+++A3'AJT+A70+E_0406'",
    ),
    "33004, different positions": avis(
        33004,
        f"DOC+380+R1'MOA+9:100'MOA+12:0'{at(137, BOUNDS[0])}DLI+1+1'AJT+A20+E_0406'AJT+A99+E_0406'"
        f"FTX+ABO+++Grund'DLI+1+2'AJT+A20+E_0406'"
        f"DOC+380+R2'MOA+9:100'MOA+12:0'{at(137, BOUNDS[0])}RFF+ACW:C1'DLI+1+1'AJT+A20+E_0407'",
    ),
    "21047, several CNI": other(
        "IFTSTA:D:18A:UN:2.1",
        "Z33",
        "",
        "CNI+1'STS+Z43+Z47+A01:E_0595'RFF+Z13:21047'RFF+ACW:V1'"
        "CNI+2'STS+Z43+Z48+A99:E_0595'RFF+Z13:21047'RFF+ACW:V2'GID+1'FTX+ACB+++Grund'"
        "CNI+3'STS+Z43+Z48+A02:E_0595'RFF+Z13:21047'RFF+ACW:V3'",
    ),
    "15001, a meter, a converter and a refusal": with_contact(
        "QUOTES:D:10A:UN:1.3c",
        "310",
        f"{at(76, BOUNDS[1])}IMD++Z07'RFF+AAV:A1'RFF+Z13:15001'CUX+2:EUR:4'",
        f"NAD+DP'LOC+172+{MELO}'LIN+1++9990001000649:Z01'DTM+94:2020:602'DTM+Z04:2028:602'"
        "CCI+++E13'CAV+MME:::Z04'CAV+ETZ'CAV+ERZ'CCI+++Z28'CAV+DPA'CCI+++E12'CAV+MMR'PRI+CAL:50:::1:H87'"
        "LIN+2++9990001000657:Z01'DTM+94:2020:602'CCI+++Z25'CAV+MIW:::50'PRI+CAL:20:::1:H87'"
        f"LIN+3++9990001000665:Z01'IMD++Z09'NAD+VY+{MSB}::293'UNS+S'",
    ),
    "17001, a gateway and a meter": with_contact(
        "ORDERS:D:09B:UN:1.4c",
        "Z10",
        f"{at(203, BOUNDS[1])}RFF+AAG:A1'RFF+Z13:17001'",
        "LIN+1'FTX+Z29+++a:b:c'FTX+Z30+++a:b:c'FTX+Z31+++1'FTX+Z32+++a'RFF+Z03:1'LIN+2'RFF+Z03:2'UNS+S'",
    ),
    "13025, two registers with substitute values": profiles.interchange(
        profiles.profile(
            profiles.register(["1.5", "67:2|STS+Z32++Z92'STS+Z40++Z74'", "0", "Z18:3"] * 24)
            + profiles.register(["0.001", "1|STS+Z33++Z84'"] * 48, obis="1-1?:2.29.0", line=2)
        )
    ),
    "13019, a quantity with its two readings": energiemenge(
        f"QTY+220:100'{at(163, '202512312300')}{at(164, '202612312300')}STS+10+Z36'STS+10+Z37'"
    ),
}
