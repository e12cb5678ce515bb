"""Forms and check digits of the market's identifiers."""

import re
from functools import lru_cache

_EIC_ALPHABET = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ-"
_VALUES = bytes.maketrans(b"0123456789", bytes(range(10)))
_MALO = re.compile("[1-9][0-9]{10}")
_MELO = re.compile("[A-Z]{2}[A-Z0-9]{31}")
_MP_ID = re.compile("[0-9]{13}")
_EIC = re.compile("[0-9A-Z-]{15}[0-9A-Z]")
_RESOURCE = re.compile("[A-F][0-9A-Z]{9}[0-9]")

# Issuer by prefix: UNB qualifier and NAD agency. Any other MP-ID is a GLN.
_ISSUERS = {"99": ("500", "293"), "98": ("502", "332")}
_GS1 = ("14", "9")


def check_digit(base: str, factor: int = 2) -> str:
    """BDEW's with factor 2, GS1's with 3. Products are not reduced; a letter is its ASCII code."""
    values = base.encode().translate(_VALUES)
    return str(-(sum(values[::2]) + factor * sum(values[1::2])) % 10)


@lru_cache(maxsize=1024)
def eic_check_character(base: str) -> str:
    total = sum(_EIC_ALPHABET.index(character) * (16 - index) for index, character in enumerate(base))
    return _EIC_ALPHABET[36 - (total - 1) % 37]


def is_malo(text: str) -> bool:
    return bool(_MALO.fullmatch(text)) and check_digit(text[:-1]) == text[-1]


def is_melo(text: str) -> bool:
    return bool(_MELO.fullmatch(text))


def is_resource(text: str) -> bool:
    """NeLo, Netzbereich, cluster, Steuergruppe, SR or TR."""
    return bool(_RESOURCE.fullmatch(text)) and check_digit(text[:-1]) == text[-1]


def is_eic(text: str) -> bool:
    return bool(_EIC.fullmatch(text)) and eic_check_character(text[:-1]) == text[-1]


def is_mp_id(text: str) -> bool:
    """The form alone: IDs with a wrong check digit are in use, so that is only worth a warning."""
    return bool(_MP_ID.fullmatch(text))


def mp_id_check_digit_holds(mp_id: str) -> bool:
    return check_digit(mp_id[:-1], 2 if mp_id[:2] in _ISSUERS else 3) == mp_id[-1]


def unb_qualifier(mp_id: str) -> str:
    return _ISSUERS.get(mp_id[:2], _GS1)[0]


def nad_agency(mp_id: str) -> str:
    return _ISSUERS.get(mp_id[:2], _GS1)[1]


def kind_of(location: str) -> str:
    """A Tranche's ID cannot be told from a MaLo's, nor a Zählpunkt's from a MeLo's."""
    return "malo" if is_malo(location) else "melo" if is_melo(location) else "other"
