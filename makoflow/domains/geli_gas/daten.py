"""Stammdaten, the Bestandsliste, meter values and requests for them."""

from typing import Any

from msgspec.structs import replace

from makoflow.domains.locations.records import AskLinks, Link
from makoflow.domains.shapes.chart import ANSWERER, REQUESTED, Move, Row, Step
from makoflow.domains.shapes.effects import Effect, notify, tell_location
from makoflow.domains.shapes.fristen import answer_frist, first_day
from makoflow.domains.shapes.notices import notice
from makoflow.domains.shapes.play import Play
from makoflow.domains.shapes.records import Note, Staged
from makoflow.domains.shapes.requests import REJECT, adjusted, request
from makoflow.domains.shapes.trees import by_receiver, by_sender, only
from makoflow.formats.findings import SURPLUS
from makoflow.formats.messages import IFTSTA, MSCONS, ORDERS, ORDRSP, UtilmdGas
from makoflow.formats.messages import UTILMD_GAS as U

_GAS: Any = {"sparten": ("gas", "gas")}
_TREES = {
    44119: by_sender(NB="G_0026", LF="G_0027"),
    44161: by_sender(NB="G_0026", LF="G_0030"),
    44142: by_receiver(LF="G_0031", MSB="G_0069"),
}


def _ask(name: str, between: str, pid: int, answer: int, refusal: int | None = None, *effects: Effect) -> Row:
    no = U[refusal or answer]
    return request(
        f"{name}-gas",
        between,
        U[pid],
        U[answer],
        no,
        trees=_TREES.get(answer),
        stock="assigned",
        effects=effects,
    )


def _within(play: Play, message: UtilmdGas) -> UtilmdGas:
    """Without the data that its PID does not carry."""
    faults = play.context.rules.faults(play.context.party, play.context.partner, message)
    surplus = {each.place for each in faults if each.code == SURPLUS}
    daten = [
        replace(satz, merkmale=[each for each in satz.merkmale if f"CCI+++{each.code}" not in surplus])
        for satz in message.daten
        if f"SEQ+{satz.art}" not in surplus
    ]
    return replace(message, daten=daten)


def _passing_on(role: str, row: Row) -> Effect:
    """The NB stands between LF and MSB. It passes the message on as soon as it has it."""

    def effect(play: Play, move: Move) -> None:
        if play.side == ANSWERER and move.step and move.step.opens:
            copy = _within(
                play,
                replace(move.message, pid=row.steps[0].message.pid, nummer=None, datum=None, kontakt=None),
            )
            notify(play, role, row, copy, day=first_day(play, "aenderung_zum"))

    return effect


# "Bilanz" marks the data that matter for balancing.
_MSB_CHANGE = _ask("stammdaten-msb-nb-an-lf", "NB > LF", 44117, 44119)
_MSB_CHANGE_2 = _ask("stammdaten-msb-ohne-abhaengigkeit-nb-an-lf", "NB > LF", 44160, 44161)
_MSB_QUERY = _ask("stammdatenanfrage-msb-weiterleitung", "NB > MSB", 44147, 44149)
_MSB_QUERY_2 = _ask("stammdatenanfrage-msb-ohne-abhaengigkeit-weiterleitung", "NB > MSB", 44165, 44167)


class _AsksByMelo(Play):
    """The request names the MeLo, and the answer only the MaLo. The location's stream links the two."""

    commands = (Link,)

    def moved(self, move: Move) -> None:
        if self.state.phase == REQUESTED != move.before:
            tell_location(self, self.state.location, AskLinks(self.context.process))
        super().moved(move)

    def hear(self, command: Any) -> None:
        if isinstance(command, Link) and command.locations:
            self.record(Staged(None, {"key": command.locations[0]}))
        elif isinstance(command, Link):
            self.record(Note("the MaLo is unknown, so the values will arrive as a process of their own"))


class _MayWithhold(Play):
    def may_send(self, step: Step) -> bool:
        return super().may_send(step) and (step.name != REJECT or self.context.settings.send_19101_to_msb)


ROWS = [
    _ask("stammdaten-lf-an-nb", "LF > NB", 44109, 44111),
    _ask("stammdaten-nb-an-lf", "NB > LF", 44112, 44115),
    _ask("stammdaten-nb-an-msb", "NB > MSB", 44113, 44115),
    _ask("stammdaten-bilanz-lf-an-nb", "LF > NB", 44120, 44121),
    _ask("stammdaten-bilanz-nb-an-lf", "NB > LF", 44123, 44124),
    _ask("stammdaten-struktur-nb-an-lf", "NB > LF", 44175, 44176),
    _ask("stammdaten-msb-an-nb", "MSB > NB", 44116, 44119, None, _passing_on("LF", _MSB_CHANGE)),
    _ask(
        "stammdaten-msb-ohne-abhaengigkeit-an-nb",
        "MSB > NB",
        44159,
        44161,
        None,
        _passing_on("LF", _MSB_CHANGE_2),
    ),
    _MSB_CHANGE,
    _MSB_CHANGE_2,
    _ask("stammdatenanfrage-nb-an-lf", "NB > LF", 44137, 44138),
    _ask("stammdatenanfrage-lf-an-nb", "LF > NB", 44139, 44142),
    _ask("stammdatenanfrage-msb-an-nb", "MSB > NB", 44140, 44142),
    _ask("stammdatenanfrage-bilanz-nb-an-lf", "NB > LF", 44150, 44151, 44152),
    _ask("stammdatenanfrage-bilanz-lf-an-nb", "LF > NB", 44156, 44157),
    _ask("stammdatenanfrage-struktur-lf-an-nb", "LF > NB", 44180, 44181, 44182),
    _ask("stammdatenanfrage-msb-von-lf", "LF > NB", 44143, 44145, 44146, _passing_on("MSB", _MSB_QUERY)),
    _ask(
        "stammdatenanfrage-msb-ohne-abhaengigkeit-von-lf",
        "LF > NB",
        44162,
        44163,
        44164,
        _passing_on("MSB", _MSB_QUERY_2),
    ),
    _MSB_QUERY,
    _MSB_QUERY_2,
    _ask("stammdatenanfrage-msb-von-nb", "NB > MSB", 44148, 44149),
    _ask("stammdatenanfrage-msb-ohne-abhaengigkeit-von-nb", "NB > MSB", 44166, 44167),
    notice("bestandsliste-gas", "NB > LF", U[44019]),
    request("bestandsliste-aenderung-gas", "LF > NB", U[44020], U[44021], U[44021]),
    request("datenabruf-malo-gas", "LF > NB", ORDERS[17101], U[44035], ORDRSP[19101], trees=only("G_0049")),
    request(
        "datenabruf-melo-gas",
        "MSB > NB",
        ORDERS[17126],
        U[44060],
        ORDRSP[19101],
        trees=only("E_3004"),
        plays=(None, _MayWithhold),
    ),
    adjusted(
        request(
            "brennwert-gas",
            "LF > NB",
            ORDERS[17103],
            MSCONS[13007],
            ORDRSP[19103],
            frist=answer_frist(ORDERS[17103], day="ende"),
            plays=(_AsksByMelo, None),
            **_GAS,
        ),
        "confirm",
        quotes=None,
        found_by="brennwert",
        at=(REQUESTED,),
    ),
    notice("gasbeschaffenheit", "NB MSB > LF NB", MSCONS[13007], **_GAS),
    notice("zaehlerstand-gas", "MSB LF NB > NB MSB LF", MSCONS[13002], stock="assigned", **_GAS),
    notice("lastgang-gas", "NB MSB > NB LF MSB MGV", MSCONS[13008], stock="assigned", **_GAS),
    notice("energiemenge-gas", "MSB NB > NB MSB LF", MSCONS[13009], stock="assigned", **_GAS),
    notice("ablesung-gescheitert-gas", "MSB > NB", IFTSTA[21028], stock="known", **_GAS),
]
