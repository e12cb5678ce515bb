"""A contact person, as every format has one."""

from msgspec import Struct

from makoflow.formats.layout import Group


class Kanal(Struct, frozen=True, kw_only=True):
    art: str
    """EM e-mail, TE phone, FX fax, AJ another phone, AL mobile."""
    adresse: str


class Kontakt(Struct, frozen=True, kw_only=True):
    name: str | None = None
    kanaele: list[Kanal] = []


KONTAKT = Group("CTA+IC+:{name}", Group("COM+{adresse}:{art}", into="kanaele"), into="kontakt")
