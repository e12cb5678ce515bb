"""Whether an invoice adds up: the arithmetic of E_0406 that needs nothing but the invoice itself."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import ROUND_HALF_UP, Context, Decimal, localcontext

from makoflow.formats.messages.invoic import Invoic, RechnungAnpassung, RechnungPosition

_CENT = Decimal("0.01")
_GEMEINDERABATT = "Z01"
# Wide enough that a product of the MIG's longest numbers is exact.
_COMMERCIAL = Context(prec=200, rounding=ROUND_HALF_UP)
# How many of a unit make a year. The invoice does not say which year's days its biller counts.
_PER_YEAR: dict[str | None, tuple[int, ...]] = {"DAY": (365, 366), "MON": (12,), "ANN": (1,)}


def total_faults(invoice: Invoic) -> list[str]:
    """Each sum is held against the figures stated before it, so that one slip is not reported many times.

    A figure that is missing is the AHB's concern, and no fault here.
    """
    try:
        with localcontext(_COMMERCIAL):
            return [
                *(
                    f"position {each.position or number}: {fault}"
                    for number, each in enumerate(invoice.positionen, 1)
                    for fault in _position_faults(each)
                ),
                *_position_sum_faults(invoice),
                *_sum_faults(invoice),
            ]
    except ArithmeticError:
        return ["a figure is not a number of up to 35 digits"]


def _position_faults(position: RechnungPosition) -> Iterator[str]:
    """Step 125."""
    if (amounts := _net_amounts(position)) and position.netto not in amounts:
        yield f"the net amount is {position.netto:f}, but quantity and price give {amounts[0]:f}"
    for rabatt in _gemeinderabatte(position):
        if rabatt.grundlage is None:
            continue
        tax = _tax(position.netto, position.steuersatz, position.steuerkategorie)
        if rabatt.grundlage not in (position.netto, position.netto + tax):
            yield (
                f"the Gemeinderabatt is based on {rabatt.grundlage:f}, "
                f"but the position comes to {position.netto:f}, or {position.netto + tax:f} with tax"
            )
        if rabatt.prozent is not None:
            share = rabatt.grundlage * rabatt.prozent / 100
            source = f"{rabatt.prozent:f} % of {rabatt.grundlage:f} is"
            yield from _compared("the Gemeinderabatt", rabatt.betrag, source, share)


def _net_amounts(position: RechnungPosition) -> list[Decimal]:
    """What the position may come to, the likeliest first. Nothing if its figures do not tell."""
    if position.menge is None or position.preis is None:
        return []
    factor = 1 if position.korrekturfaktor is None else position.korrekturfaktor
    change = position.zu_abschlag or Decimal(0)
    changes = [change]
    # The AHB does not say that a rebate's amount carries a minus.
    if not position.zuschlaege and any(each.art != _GEMEINDERABATT for each in position.abschlaege):
        changes = [-abs(change), change]
    amounts = _over_time(position, position.menge * position.preis * factor)
    return [(amount + each).quantize(_CENT) for each in changes for amount in amounts]


def _over_time(position: RechnungPosition, amount: Decimal) -> list[Decimal]:
    if position.zeitmenge is None:
        return [] if position.preis_je else [amount]
    amount *= position.zeitmenge
    if position.preis_je in (None, position.zeiteinheit):
        return [amount]
    if {position.preis_je, position.zeiteinheit} == {"DAY", "MON"}:
        return []  # billers count a month's days in too many ways
    return [
        amount * prices / units
        for prices in _PER_YEAR.get(position.preis_je, ())
        for units in _PER_YEAR.get(position.zeiteinheit, ())
    ]


def _position_sum_faults(invoice: Invoic) -> Iterator[str]:
    """Steps 815 and 910. A Storno has no positions to sum."""
    if not invoice.positionen:
        return
    nets = _by_rate((each.steuersatz, each.steuerkategorie, each.netto) for each in invoice.positionen)
    bases = _by_rate((each.steuersatz, each.steuerkategorie, each.grundlage) for each in invoice.steuern)
    for rate in nets | bases:
        yield from _compared(f"the tax base {rate}", bases[rate], "its positions sum to", nets[rate])
    rabatte = _sum(each.betrag for position in invoice.positionen for each in _gemeinderabatte(position))
    stated = invoice.gemeinderabatt or Decimal(0)
    yield from _compared("the Gemeinderabatt", stated, "that of the positions sums to", rabatte)


def _sum_faults(invoice: Invoic) -> Iterator[str]:
    """Steps 830, 900 and 905, and the prepayments against their shares by tax rate."""
    for each in invoice.steuern:
        tax = _tax(each.grundlage, each.steuersatz, each.steuerkategorie)
        name = f"the tax {_rate(each.steuersatz, each.steuerkategorie)}"
        yield from _compared(name, each.betrag, f"a base of {each.grundlage:f} gives", tax)
    gross = _sum(each.grundlage + each.betrag for each in invoice.steuern)
    yield from _compared("the gross amount", invoice.rechnungsbetrag, "tax bases and taxes sum to", gross)
    prepaid = _sum(each.betrag for each in invoice.vorauszahlungen)
    if shares := [each.vorausbezahlt for each in invoice.steuern if each.vorausbezahlt is not None]:
        yield from _compared("the prepaid amount", prepaid, "its shares by tax rate sum to", _sum(shares))
    if invoice.rechnungsbetrag is not None:
        due = invoice.rechnungsbetrag - prepaid - (invoice.gemeinderabatt or 0)
        source = "the gross amount less prepayments and Gemeinderabatt is"
        yield from _compared("the amount due", invoice.faellig, source, due)


def _compared(name: str, stated: Decimal | None, source: str, computed: Decimal) -> Iterator[str]:
    if stated is not None and stated != (rounded := computed.quantize(_CENT)):
        yield f"{name} is {stated:f}, but {source} {rounded:f}"


def _tax(net: Decimal, percent: Decimal, category: str) -> Decimal:
    """Under reverse charge, and on what is not taxable, the biller charges none, whatever rate it names."""
    return (net * percent / 100).quantize(_CENT) if category == "S" else Decimal(0)


def _gemeinderabatte(position: RechnungPosition) -> list[RechnungAnpassung]:
    return [each for each in position.abschlaege if each.art == _GEMEINDERABATT]


def _rate(percent: Decimal, category: str) -> str:
    return f"at {percent.normalize():f} % ({category})"


def _by_rate(amounts: Iterable[tuple[Decimal, str, Decimal]]) -> defaultdict[str, Decimal]:
    sums: defaultdict[str, Decimal] = defaultdict(Decimal)
    for percent, category, amount in amounts:
        sums[_rate(percent, category)] += amount
    return sums


def _sum(amounts: Iterable[Decimal | None]) -> Decimal:
    return sum(filter(None, amounts), Decimal(0))
