"""Both sides of the Abrechnungsdaten for the Bilanzkreisabrechnung enter them in the MaLo's stream."""

from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from decimal import Decimal

from msgspec.structs import replace

from makoflow.domains.locations.records import Abrechnungsdaten, Bilanzierung, Revoke, Zeitscheibe
from makoflow.domains.shapes.chart import FAILED, INITIATOR, Move
from makoflow.domains.shapes.effects import location_for, tell_location
from makoflow.domains.shapes.merkmale import codes_at
from makoflow.domains.shapes.play import Play
from makoflow.formats.messages import UtilmdStrom
from makoflow.formats.messages.stammdaten import Datensatz
from makoflow.formats.zeitreihentypen import ZEITREIHENTYPEN
from makoflow.workflow import START

TO_LF, TO_UENB = (55126, 55672), (55613, 55674)

_WITHOUT_FORECAST = 55674
"""At the NB it would blank the forecast of the 55672 that goes out with it."""
_AGGREGATORS = {"ZA8": "NB", "ZA9": "ÜNB"}
_FORECASTS = ("31", "265")
_PROFILES = ("Z02", "Z03", "Z04", "Z05")
_MOST_KWH = 10**9
_REST_OF_A_MINUTE = timedelta(minutes=1, microseconds=-1)


def enters(play: Play, move: Move) -> None:
    context = play.context
    if move.step and move.step.opens:
        if play.side == INITIATOR and move.step.message.pid == _WITHOUT_FORECAST:
            return
        message, is_sent = move.message, play.side == INITIATOR
        nb, other = (context.party, context.partner) if is_sent else (context.partner, context.party)
        to_lf = move.step.message.pid in TO_LF
        if zeitscheiben := list(_zeitscheiben(message, nb, other if to_lf else None)):
            # A message's date has only minutes, so within one the receipt decides.
            at = min(context.at, message.datum + _REST_OF_A_MINUTE) if message.datum else context.at
            report = Abrechnungsdaten(
                source=context.process,
                partner=context.partner,
                at=at,
                zeitscheiben=zeitscheiben,
                assigns=not (to_lf or is_sent),
            )
            tell_location(play, message.tranche or message.malo, report)
    elif play.state.phase == FAILED != move.before and play.state.last == START:
        tell_location(play, location_for(play, "LF"), Revoke(context.process))


def _zeitscheiben(message: UtilmdStrom, nb: str, lf: str | None) -> Iterator[Zeitscheibe]:
    for each in message.zeitraeume:
        if not each.von or each.von >= (each.bis or date.max):
            continue
        daten = [satz for satz in message.daten if satz.id == each.id]
        if each.art == "Z53":
            yield Zeitscheibe(beginn=each.von, ende=each.bis)
        elif malo := next((satz for satz in daten if satz.art == "Z01"), None):
            row, supplied = _bilanzierung(each.von, malo, daten, nb), malo
            if message.tranche:
                # The forecast is that of the whole MaLo.
                supplied = next((satz for satz in daten if satz.art == "Z15"), malo)
                row = replace(row, bilanzkreis=_only(codes_at(supplied, "Z19")), profil=None, prognose=None)
            supplier = lf or _only(wert.kennung for wert in supplied.werte("Z89"))
            yield Zeitscheibe(beginn=each.von, ende=each.bis, daten=row, lf=supplier)


def _bilanzierung(beginn: date, malo: Datensatz, daten: list[Datensatz], nb: str) -> Bilanzierung:
    """What billing cannot work with, such as two Zeitreihentypen at once, becomes unknown, and so a gap."""
    typ = _only(codes_at(malo, "15")) or ""
    profil = prognose = None
    if typ in ZEITREIHENTYPEN and not ZEITREIHENTYPEN[typ].is_metered:
        named = (satz for satz in daten if satz.art in ("Z21", "Z08"))
        profil = _only(code for satz in named for name in _PROFILES for code in codes_at(satz, name))
        prognose = _forecast(malo)
    return Bilanzierung(
        beginn=beginn,
        zeitreihentyp=typ if typ in ZEITREIHENTYPEN else "",
        bilanzierungsgebiet=_only(codes_at(malo, "Z20")) or "",
        aggregation=_AGGREGATORS.get(_only(codes_at(malo, "6")) or "", ""),
        # An Umspannung has the higher code, and goes before the Spannungsebene.
        spannungsebene=max(codes_at(malo, "E03"), default=None),
        profil=profil if prognose is not None else None,
        prognose=prognose,
        bilanzkreis=_only(codes_at(malo, "Z19")),
        nb=nb,
    )


def _forecast(malo: Datensatz) -> Decimal | None:
    kwh = _only(each.wert for each in malo.mengen if each.art in _FORECASTS and each.einheit == "KWH")
    return kwh if kwh is not None and 0 <= kwh < _MOST_KWH and kwh == round(kwh, 3) else None


def _only[T](values: Iterable[T]) -> T | None:
    return next(iter(found)) if len(found := set(values)) == 1 else None
