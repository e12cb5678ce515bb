"""The answer codes of each decision tree and code list, and the trees that each PID may name.

A code means something only together with its tree: A01 is a yes in E_0511 and a no in E_0510. The tables
follow FV2610 and EBD 4.3, for GPKE, GeLi Gas, WiM, EMob, MaBiS, Ausfallarbeit and invoices.
"""

from collections.abc import Iterator, Mapping
from string import digits

from msgspec import Struct


class Tree(Struct, frozen=True):
    """The codes of a decision tree (E_) or a code list (S_, G_, GS_), by cluster."""

    yes: frozenset[str]
    """Zustimmung, success, or no remarks."""
    no: frozenset[str]
    """Ablehnung, failure, or disagreement."""
    other: frozenset[str]
    """Of neither cluster."""


def trees_of(pid: int) -> tuple[str, ...]:
    """The ids that the AHB allows with that PID's own answer code, in the AHB's order.

    A third party's answer that is passed on in STS+Z35 does not count. INSRPT has codes but names no tree.
    """
    return _ALLOWED.get(pid, ())


def _expand(codes: str) -> Iterator[str]:
    """`A01-A03 A99` stands for A01, A02, A03 and A99."""
    for span in codes.split():
        first, _, last = span.partition("-")
        stem = first.rstrip(digits)
        for number in range(int(first.removeprefix(stem)), int((last or first).removeprefix(stem)) + 1):
            yield stem + str(number).zfill(len(first) - len(stem))


def _trees(ids: str, *, yes: str = "", no: str = "", other: str = "") -> dict[str, Tree]:
    return dict.fromkeys(ids.split(), Tree(*(frozenset(_expand(codes)) for codes in (yes, no, other))))


def _allow(pids: str, ids: str) -> dict[int, tuple[str, ...]]:
    return dict.fromkeys(map(int, pids.split()), tuple(ids.split()))


TREES: Mapping[str, Tree] = {
    # GPKE, and the messages that it shares with GeLi Gas and WiM.
    **_trees("E_0207", no="A01-A10"),
    **_trees("E_0252", no="A02-A07"),
    **_trees("E_0278", no="A01-A04 A99"),
    **_trees("E_0281", no="A01-A06 A99"),
    **_trees("E_0441 E_0501 E_1002", no="A01"),
    **_trees("E_0442", no="A01-A04"),
    **_trees("E_0443 E_3004", no="A01-A03"),
    **_trees("E_0456", yes="A05", no="A01-A04 A06-A16"),
    **_trees("E_0468 E_1006", yes="A01 A03 A04", no="A02 A05 A06"),
    **_trees("E_0470 E_1000", yes="A08 A09", no="A01-A07 A10-A12 A99"),
    **_trees("E_0472 E_1003", yes="A07", no="A01-A06 A08"),
    **_trees("E_0487 E_1020", yes="A01"),
    **_trees("E_0488 E_1001", yes="A01 A04 A05", no="A02 A03"),
    **_trees("E_0497 E_1004", yes="A03", no="A01 A04-A06 A99"),
    **_trees("E_0499 E_1005", yes="A01", no="A02"),
    **_trees("E_0523", yes="A17", no="A01-A06 A08 A10-A16 A18 A99"),
    **_trees("E_0524 E_0531", no="A01-A07 A99"),
    **_trees("E_0526 E_0533", yes="A07", no="A01 A02 A04-A06 A08 A99"),
    **_trees("E_0527", yes="A03", no="A01 A02 A99"),
    **_trees("E_0528 E_0529 E_0535 E_0536", yes="A02", no="A01 A99"),
    **_trees("E_0538 E_0539 E_0540", yes="A03", no="A02 A04 A99"),
    **_trees("E_0544 E_0545 E_0547", no="A01-A06"),
    **_trees("E_0546", no="A02 A03 A05 A06"),
    **_trees("E_0548 E_0549 E_0551", no="A01-A12 A99"),
    **_trees("E_0550", no="A01-A08 A99"),
    **_trees("E_0552 E_0553 E_0554", yes="A05 A06", no="A02-A04"),
    **_trees("E_0595", yes="A02 A04-A06 A20", no="A01 A03 A21-A29 A99"),
    **_trees("E_0603 E_0604 E_0605 E_0606", yes="A01", no="A99"),
    **_trees("E_0607", yes="A11 A27", no="A01 A02 A05 A06 A09 A10 A21-A23 A25 A26 A99"),
    **_trees("E_0608", yes="A09 A18", no="A01-A08 A10-A17 A19 A99"),
    **_trees("E_0609", yes="A10 A29", no="A01-A07 A09 A21-A26 A28 A99"),
    **_trees("E_0614", yes="A03 A09 A12 A17", no="A01 A04-A06 A08 A10 A13-A16 A18 A99"),
    **_trees("E_0615", yes="A09", no="A02-A05 A99"),
    **_trees("E_0622", no="A02 A04-A09 A21 A24 A25 A27-A32 A34 A35 A37 A44-A47"),
    **_trees("E_0623", yes="A51 A55 A56 A58", no="A50 A53 A54 A57 A99"),
    **_trees("E_0624", yes="A31 A34 A36 A38 A40 A42", no="A30 A32 A33 A35 A39 A41 A43"),
    **_trees("G_0001", no="Z34"),
    **_trees("G_0015 G_0049", no="Z15"),
    **_trees("G_0050", no="Z15 Z21"),
    **_trees("G_0077", no="Z74-Z76 Z78-Z82 ZD7 ZD8"),
    **_trees("S_0086", yes="E15"),
    **_trees("S_0087", no="E14 Z14 ZE1"),
    # GeLi Gas. ZG4 comes with the valid data, although the request was late.
    **_trees("G_0002", yes="E15", no="ZE0"),
    **_trees("G_0003", no="E14 Z14 ZE1"),
    **_trees("G_0004 G_0016 G_0023 G_0026 G_0027 G_0030 G_0067", yes="E15"),
    **_trees("G_0005", no="A03 A04 E14 Z12 Z29 Z34"),
    **_trees("G_0006", yes="E15 Z01 Z44"),
    **_trees("G_0007", no="E14 E17 Z08 Z14"),
    **_trees("G_0008 G_0010", yes="E15 Z01"),
    **_trees("G_0009", no="E17 Z08 Z09 Z12 Z14"),
    **_trees("G_0011", no="A03 A04 A16 A17 E13 E14 E17 Z08 Z09 Z14 Z35 ZC5 ZE2"),
    **_trees("G_0012", yes="E15 Z01 Z43 Z44"),
    **_trees("G_0013", yes="E15 Z43 Z44"),
    **_trees("G_0014", no="E14 E17 Z08 Z09 Z14 Z30 ZI4 ZI6 ZI7"),
    **_trees("G_0019", yes="E15", no="E17 ZI4 ZI6 ZI7"),
    **_trees("G_0022", yes="E15", no="ZJ5"),
    **_trees("G_0025", yes="E15", no="E13 E17 ZE2"),
    **_trees("G_0031 G_0040 G_0043 G_0069", yes="ZG2", no="ZG0"),
    **_trees("G_0034 G_0038", yes="ZG2", other="ZG4"),
    **_trees("G_0035 G_0044 G_0047", yes="ZG2"),
    **_trees("G_0036", no="ZJ5"),
    **_trees("G_0039", no="ZG0"),
    **_trees("G_0046", no="ZD3 ZG0"),
    **_trees("G_0048", no="ZD3"),
    **_trees("G_0068", no="E13 E14 E17 Z08 Z09 Z14"),
    # WiM. ZB5 is a yes, as the AHB allows it only in the Bestätigung 19015.
    **_trees("E_0205", no="A01-A06"),
    **_trees("E_0206 E_0249", yes="A02", no="A01"),
    **_trees("E_0208", no="A01-A03"),
    **_trees("E_0209", yes="A02", no="A01 A04"),
    **_trees("E_0218", yes="A09 A11 A12", no="A02 A04-A07 A10 A13 A99"),
    **_trees("E_0233", yes="A03", no="A01 A02 A04"),
    **_trees("E_0250", yes="A02", no="A01 A03 A04"),
    **_trees("E_0254", yes="A05", no="A01-A04"),
    **_trees("E_0256", yes="A11", no="A01 A04-A10"),
    **_trees("E_0257", yes="A04", no="A01-A03"),
    **_trees("E_0279 E_0283", yes="A06", no="A01-A05 A99"),
    **_trees("E_0286", no="A01-A03 A99"),
    **_trees("G_0051", no="E11 Z12 Z29 Z34"),
    **_trees("G_0052 G_0054 G_0070 S_0055 S_0063 S_0090", yes="E15 Z01 Z44"),
    **_trees("G_0053", no="E11 E17 Z09 Z29 ZB6"),
    **_trees("G_0055 S_0057", no="Z66"),
    **_trees("G_0057 S_0060", no="E17 Z09"),
    **_trees("G_0058 S_0059", yes="E15 Z01"),
    **_trees("G_0059 S_0065", yes="ZB4", no="E17 Z07"),
    **_trees("G_0060 S_0066", yes="ZB5", no="E17 Z07"),
    **_trees("G_0061 S_0067", yes="Z13"),
    **_trees("G_0071 S_0064", no="E17 Z07 Z09 ZB6"),
    **_trees("G_0072 S_0061", yes="Z13 Z14"),
    **_trees("G_0073 S_0062", no="Z22"),
    **_trees("G_0074 S_0068", no="5 Z32"),
    **_trees("G_0075 S_0073 S_0074 S_0075", no="Z19"),
    **_trees("S_0054", no="E11 Z12 Z29 Z34 ZC9"),
    **_trees("S_0056", no="E11 E17 Z09 Z29 ZB6 ZC9"),
    **_trees("S_0076 S_0077 S_0078 S_0079", no="Z54 Z55"),
    # EMob.
    **_trees("E_0102", yes="A06", no="A01-A05 A99"),
    **_trees("E_0103", yes="A05", no="A01-A04 A99"),
    **_trees("E_0510", yes="A02", no="A01 A99"),
    **_trees("E_0511 E_0512", yes="A01", no="A99"),
    **_trees("E_0513", no="A99"),
    # Rückmeldungen on Stammdaten and Abrechnungsdaten. The data are adopted either way; no is a remark.
    **_trees(
        "E_0408 E_0409 E_0410 E_0412 E_0415 E_0572 E_0578 E_0583 E_0610 E_0611 E_0639", yes="A01", no="A02"
    ),
    **_trees("E_0574", yes="A13", no="A03-A05 A07 A14-A17 A99"),
    **_trees("E_0612", yes="A16", no="A05-A14 A17-A19 A99"),
    # Bearbeitungsstand 21047. After a yes (Z47) a change is sent, after a no (Z48) none.
    **_trees(
        "E_0573 E_0576 E_0577 E_0584 E_0585 E_0586 E_0587 E_0588 E_0589 E_0613",
        yes="A02 A04-A06",
        no="A01 A03",
    ),
    **_trees(
        "E_0616 E_0618 E_0619 E_0620 E_0626 E_0627 E_0628 E_0629 E_0630 E_0632 E_0633 E_0634 E_0635",
        yes="A01",
        no="A02",
    ),
    # REMADV. Lists other than G_0083 and G_0084 may have more numeric codes than the 28 that the AHB names.
    **_trees("E_0210", no="A01-A13 A15 A17 A18 A20-A31 A90 A96 A99"),
    **_trees(
        "E_0243 E_0261 E_0267 E_0272 E_0275 E_0506 E_0518 E_0522 E_0569 E_0804 E_0806 E_1010",
        no="A01-A07 A99",
    ),
    **_trees("E_0259", no="A01-A21 A25 A90 A96 A99"),
    **_trees("E_0264", no="A01-A07 A09-A15 A20-A24 A90 A96 A99"),
    **_trees("E_0266", no="A01-A07 A09-A15 A20-A25 A90 A96 A99"),
    **_trees("E_0270 E_0273 E_0517 E_0521", no="A01-A15 A20-A25 A90 A96 A99"),
    **_trees("E_0276 E_0277", no="A01-A15 A20-A25 A90 A96 A99 AC1"),
    **_trees(
        "E_0406",
        no="A01-A20 A22-A28 A31-A39 A42-A48 A50 A51 A53-A56 A58-A63 A66-A85 A87-A90 A95 A96 A99 AA1-AA4 "
        "AA6-AA9 AB1-AB5 AB7 AB8 AC2-AC9 AD0-AD9 AE0-AE5 AF3-AF5",
    ),
    **_trees(
        "E_0407",
        no="A01-A20 A22-A28 A31-A39 A42-A48 A50 A51 A53-A56 A58-A63 A66-A85 A87-A90 A95 A96 A99 AA1-AA4 "
        "AA6-AA9 AB1-AB5 AB7 AB8 AC1-AC9 AD0-AD9 AE0-AE5 AF3-AF5",
    ),
    **_trees("E_0459 E_3038", no="A01-A08 A99"),
    **_trees("E_0503", no="A01-A05 A07-A33 A99"),
    **_trees("E_0505 E_1009", no="A01 A02"),
    **_trees("E_0515 E_0519", no="A01-A15 A20-A24 A90 A96 A99"),
    **_trees("E_0566", no="A01-A10 A13 A15 A17 A18 A20 A22-A25 A27 A28 A90 A96 A99 AE6-AE9 AF0-AF2"),
    **_trees("E_0568", no="A01-A10 A13 A15 A17 A18 A20 A22-A25 A27 A28 A90 A96 A99 AC1 AE6-AE9 AF0-AF2"),
    **_trees("E_1007", no="A01-A05 A07-A23 A99"),
    **_trees("GS_002 G_0080", no="28 Z01 Z02 Z06-Z08 Z10 Z35-Z45"),
    **_trees("G_0081", no="28 Z01-Z04 Z06-Z08 Z10 Z33 Z40 Z43"),
    **_trees("G_0083 G_0084", no="5 9 14 28 53 Z01 Z02 Z06 Z08 Z40 Z43"),
    **_trees("G_0085 G_0086", no="28 Z08 Z43"),
    **_trees("S_0103 S_0104", no="28 Z01-Z03 Z06 Z07 Z10 Z33"),
    # COMDIS: the sender rejects a refusal.
    **_trees("E_0265 E_0271 E_0274 E_0516 E_0520 E_0567", no="A99"),
    **_trees("E_0504", no="A01-A15"),
    **_trees("E_1008", no="A01-A11 A15 A16"),
    **_trees("G_0089 S_0109", no="A99 Z58-Z62"),
    # MaBiS and Ausfallarbeit. A code that is a Datenstatus is of neither cluster.
    **_trees("E_0003 E_0022", no="A01 A02"),
    **_trees("E_0004 E_0052 E_0096 E_0100", no="A01-A06"),
    **_trees("E_0007 E_0010 E_0012 E_0018 E_0028 E_0035 E_0040 E_0041 E_0093", yes="A06", no="A01-A05"),
    **_trees("E_0008 E_0023 E_0029 E_0036 E_0038 E_0073 E_0080", no="A01-A05"),
    **_trees("E_0009 E_0901 E_0903", yes="A05", no="A01-A04"),
    **_trees("E_0011 E_0071 E_0078", yes="A13", no="A01-A12"),
    **_trees("E_0014 E_0017 E_0047 E_0097", no="A01-A07"),
    **_trees("E_0015", yes="A11", no="A01-A10"),
    **_trees("E_0019 E_0021 E_0030 E_0039 E_0068 E_0074 E_0081 E_0104 E_0105", no="A01"),
    **_trees("E_0020 E_0024 E_0034", yes="A12", no="A01-A11"),
    **_trees("E_0025 E_0070", no="A01-A03"),
    **_trees("E_0026 E_0053 E_0056 E_0059 E_0066 E_0075 E_0082", other="A03 A06"),
    **_trees("E_0027", yes="A10", no="A01-A09"),
    **_trees("E_0042 E_0054 E_0057 E_0076 E_0083", other="A01 A02"),
    **_trees("E_0043", other="A01 A02 A04"),
    **_trees("E_0049", no="A01-A05 A07"),
    **_trees("E_0055 E_0058 E_0061 E_0067 E_0077 E_0084", other="A01 A04"),
    **_trees("E_0062 E_0063 E_0064 E_0098 E_0099", yes="A03", no="A01 A02"),
    **_trees("E_0065", yes="A04", no="A01-A03"),
    **_trees("E_0072 E_0079", yes="A07", no="A01-A06"),
    **_trees("E_0900", yes="A01"),
    **_trees("E_0902", yes="A01", no="A02 A03"),
}
"""By the id that stands on the wire. G_0079 and S_0108 are absent, because their codes are not known."""

_ALLOWED = {
    **_allow("19001", "G_0061 S_0067"),
    **_allow("19002", "G_0074 S_0068"),
    **_allow("19003", "G_0072 S_0061"),
    **_allow("19004", "G_0073 S_0062"),
    **_allow("19005 19006", "E_0249 E_0250 E_0279 E_0283"),
    **_allow("19007", "G_0075 S_0073 S_0074 S_0075"),
    **_allow("19009 19010", "E_0206 E_0209"),
    **_allow("19011 19012", "E_0254 E_0256"),
    **_allow("19013 19014", "E_0257"),
    **_allow("19015 19016", "G_0059 G_0060 S_0065 S_0066"),
    **_allow("19101", "E_0441 E_0443 E_3004 G_0049"),
    **_allow("19102", "E_0442 G_0050"),
    **_allow("19103", "G_0015"),
    **_allow("19104", "E_0443"),
    **_allow("19110", "G_0001"),
    **_allow("19114", "S_0076 S_0077 S_0078 S_0079"),
    **_allow("19116 19117", "E_0470 E_0497 E_1000 E_1004"),
    **_allow("19118 19119", "E_0488 E_1001"),
    **_allow("19120", "E_0526"),
    **_allow("19121", "E_0523"),
    **_allow("19123", "E_0544 E_0545 E_0546 E_0547 E_0548 E_0549 E_0550 E_0551"),
    **_allow("19124", "E_0523 E_0533"),
    **_allow("19127", "E_0527 E_0539"),
    **_allow("19128 19129", "E_0468 E_1006"),
    **_allow("19130", "E_0552 E_0553 E_0554"),
    **_allow("19131", "E_0538 E_0539 E_0540"),
    **_allow("19132", "E_0526 E_0527 E_0533"),
    **_allow("19133", "E_0595"),
    **_allow("21011", "S_0057 G_0055"),
    **_allow("21025 21027", "E_0286"),
    **_allow("21028", "G_0077"),
    **_allow("21030 21031", "E_0233"),
    **_allow("21032", "E_0205 E_0208"),
    **_allow("21033", "E_0207 E_0252 E_0524 E_0531 E_0278 E_0281"),
    **_allow("21035", "E_0456"),
    **_allow("21039", "E_0472 E_0501 E_1002 E_1003 E_0487 E_0499 E_1005 E_1020"),
    **_allow("21043", "E_0526 E_0528 E_0529 E_0535 E_0536"),
    **_allow(
        "21047",
        "E_0573 E_0576 E_0577 E_0584 E_0585 E_0586 E_0587 E_0588 E_0589 E_0595 E_0613 E_0616 E_0618 "
        "E_0619 E_0620 E_0626 E_0627 E_0628 E_0629 E_0630 E_0632 E_0633 E_0634 E_0635",
    ),
    **_allow("25010", "E_0218"),
    **_allow("29001", "E_0265 E_0271 E_0274 E_0504 E_0516 E_0520 E_0567 E_1008 S_0109 G_0089"),
    **_allow("29002", "S_0108"),
    **_allow(
        "33002",
        "E_0243 E_0259 E_0261 E_0267 E_0272 E_0275 E_0459 E_0503 E_0505 E_0506 E_0518 E_0522 E_0569 "
        "E_0804 E_0806 E_1007 E_1009 E_1010 E_3038 G_0079 G_0080 G_0081 G_0083 G_0084 G_0085 G_0086 "
        "GS_002",
    ),
    **_allow(
        "33003",
        "E_0210 E_0259 E_0264 E_0266 E_0406 E_0270 E_0273 E_0276 E_0277 E_0407 E_0515 E_0517 E_0519 "
        "E_0521 E_0566 E_0568",
    ),
    **_allow(
        "33004",
        "E_0210 E_0259 E_0264 E_0266 E_0270 E_0273 E_0276 E_0277 E_0406 E_0407 E_0515 E_0517 E_0519 "
        "E_0521 E_0566 E_0568 S_0103 S_0104",
    ),
    **_allow("44002", "G_0012"),
    **_allow("44003", "G_0011"),
    **_allow("44005", "G_0008"),
    **_allow("44006", "G_0007"),
    **_allow("44008", "G_0067"),
    **_allow("44009", "G_0068"),
    **_allow("44011", "G_0010"),
    **_allow("44012", "G_0009"),
    **_allow("44014", "G_0013"),
    **_allow("44015", "G_0014"),
    **_allow("44017", "G_0006"),
    **_allow("44018", "G_0005"),
    **_allow("44021", "G_0002"),
    **_allow("44023", "G_0004"),
    **_allow("44024", "G_0003"),
    **_allow("44040", "G_0052"),
    **_allow("44041", "G_0051"),
    **_allow("44043", "G_0054"),
    **_allow("44044", "G_0053"),
    **_allow("44052", "G_0058"),
    **_allow("44053", "G_0057"),
    **_allow("44111", "G_0023"),
    **_allow("44115", "G_0016"),
    **_allow("44119", "G_0026 G_0027"),
    **_allow("44121", "G_0025"),
    **_allow("44124", "G_0019"),
    **_allow("44138", "G_0040"),
    **_allow("44142", "G_0031 G_0069"),
    **_allow("44145", "G_0047"),
    **_allow("44146", "G_0048"),
    **_allow("44149 44163", "G_0044"),
    **_allow("44151", "G_0038"),
    **_allow("44152", "G_0039"),
    **_allow("44157", "G_0034"),
    **_allow("44161", "G_0026 G_0030"),
    **_allow("44164", "G_0046"),
    **_allow("44167", "G_0043"),
    **_allow("44169", "G_0070"),
    **_allow("44170", "G_0071"),
    **_allow("44176", "G_0022"),
    **_allow("44181", "G_0035"),
    **_allow("44182", "G_0036"),
    **_allow("55002 55078", "E_0623"),
    **_allow("55003 55080", "E_0622 E_0623"),
    **_allow("55005 55006", "E_0607"),
    **_allow("55008 55009", "E_0609"),
    **_allow("55011 55012", "E_0624"),
    **_allow("55014 55015", "E_0615"),
    **_allow("55017 55018", "E_0614"),
    **_allow("55023", "S_0086"),
    **_allow("55024", "S_0087"),
    **_allow("55040", "S_0090"),
    **_allow("55041", "S_0054"),
    **_allow("55043", "S_0055"),
    **_allow("55044", "S_0056"),
    **_allow("55052", "S_0059"),
    **_allow("55053", "S_0060"),
    **_allow("55136", "E_0578"),
    **_allow("55137 55232 55694", "E_0410"),
    **_allow("55156 55673", "E_0611"),
    **_allow("55169", "S_0063"),
    **_allow("55170", "S_0064"),
    **_allow("55177 55633 55634 55635 55636 55638", "E_0409"),
    **_allow("55180 55227 55621 55622 55623 55624 55625 55626", "E_0408"),
    **_allow("55220", "E_0610"),
    **_allow("55237", "E_0102 E_0103"),
    **_allow("55239", "E_0510 E_0513"),
    **_allow("55241", "E_0511"),
    **_allow("55243", "E_0512"),
    **_allow("55555", "E_0412 E_0415 E_0583"),
    **_allow("55559 55644 55645 55646 55647 55648", "E_0415"),
    **_allow("55602 55603 55604 55605", "E_0608"),
    **_allow("55608 55609", "E_0603 E_0604 E_0605 E_0606"),
    **_allow("55614 55675", "E_0612"),
    **_allow("55654 55655 55656 55657 55658", "E_0412"),
    **_allow("55664 55665 55666 55667 55669", "E_0583"),
    **_allow("55671", "E_0574"),
    **_allow("55685 55687", "E_0639"),
    **_allow("55689", "E_0572"),
    **_allow("55692", "E_0408 E_0409 E_0572"),
    # MaBiS and Ausfallarbeit.
    **_allow("17211", "E_0100"),
    **_allow("19204", "E_0003 E_0022"),
    **_allow("21000", "E_0007 E_0041 E_0093"),
    **_allow("21001", "E_0040"),
    **_allow("21002", "E_0008 E_0023 E_0029 E_0036 E_0038 E_0073 E_0080"),
    **_allow(
        "21003",
        "E_0062 E_0063 E_0064 E_0065 E_0098 E_0099 E_0026 E_0042 E_0043 E_0053 E_0054 E_0055 E_0056 "
        "E_0057 E_0058 E_0059 E_0060 E_0061 E_0075 E_0076 E_0077 E_0082 E_0083 E_0084",
    ),
    **_allow(
        "21004",
        "E_0026 E_0042 E_0043 E_0053 E_0054 E_0055 E_0056 E_0057 E_0058 E_0059 E_0060 E_0061 E_0066 "
        "E_0067 E_0075 E_0076 E_0077 E_0082 E_0083 E_0084 E_0019 E_0021 E_0025 E_0030 E_0074 E_0081",
    ),
    **_allow("21005", "E_0062 E_0063 E_0064 E_0065 E_0098 E_0099"),
    **_allow("21037", "E_0902 E_0901"),
    **_allow("21038", "E_0900 E_0903"),
    **_allow("55064", "E_0009 E_0010 E_0011 E_0012 E_0015 E_0018 E_0020 E_0024 E_0027 E_0028 E_0034 E_0035"),
    **_allow("55066", "E_0004 E_0014 E_0047 E_0049"),
    **_allow("55067", "E_0039 E_0068 E_0104 E_0105"),
    **_allow("55196", "E_0017 E_0052"),
    **_allow("55202", "E_0096 E_0097"),
    **_allow("55204", "E_0071"),
    **_allow("55207", "E_0072"),
    **_allow("55210", "E_0078"),
    **_allow("55213", "E_0079"),
    **_allow("55224", "E_0070"),
}
