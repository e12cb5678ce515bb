"""Positive APERAKs differ only in their references. So one is validated, and the others are cast from it."""

import re
from collections.abc import Callable
from datetime import datetime

from makoflow.clock import micros
from makoflow.formats import InvalidMessage
from makoflow.formats.aperak import Anerkennung

_LONGEST = {"interchange": 14, "document": 35, "vorgang": 35}
_STAND_INS = {name: f"{name[:4]}-Z_9.".ljust(length, "z") for name, length in _LONGEST.items()}
"""Each is as long as a plain reference can be, and has every kind of its characters."""
_are_plain = re.compile("\0".join(rf"[\w.-]{{1,{n}}}" for n in _LONGEST.values()), re.ASCII).fullmatch
_NUMBER = "0123456789ABCDEF0123M0123456789A"
_MOST = 256

Render = Callable[[str, str, Anerkennung, str], str]
"""Takes the party, the partner, the message and its number. It validates."""


class Moulds:
    """Those of one minute, in which the message's date and its rules stay the same."""

    def __init__(self, render: Render) -> None:
        self._render = render
        self._now: datetime | None = None
        self._moulds: dict[tuple[str, str, int, bool], Callable[..., str] | None] = {}

    def cast(self, party: str, partner: str, message: Anerkennung, number: str, now: datetime) -> str:
        """Exactly what `render` gives."""
        if now is not self._now:
            if (
                not self._now
                or now.timestamp() // 60 != self._now.timestamp() // 60
                or len(self._moulds) > _MOST
            ):
                self._moulds.clear()
            self._now = now
        interchange, document, vorgang = message.interchange, message.document, message.vorgang
        if _are_plain(f"{interchange}\0{document}\0{'0' if vorgang is None else vorgang}"):
            key = party, partner, micros(message.prepared), vorgang is None
            if key not in self._moulds:
                self._moulds[key] = self._mould(party, partner, message)
            if mould := self._moulds[key]:
                return mould(interchange, document, vorgang, number)
        return self._render(party, partner, message, number)

    def _mould(self, party: str, partner: str, message: Anerkennung) -> Callable[..., str] | None:
        """None if the rules ask more of a reference than that it is plain."""
        interchange, document, vorgang = _STAND_INS.values()
        model = Anerkennung(
            interchange=interchange,
            prepared=message.prepared,
            document=document,
            vorgang=message.vorgang and vorgang,
        )
        try:
            text = self._render(party, partner, model, _NUMBER)
        except InvalidMessage:
            return None
        for place, stand_in in enumerate((interchange, document, vorgang, _NUMBER)):
            text = text.replace(stand_in, f"{{{place}}}")
        return text.format
