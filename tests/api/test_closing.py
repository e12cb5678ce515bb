"""What becomes of a closed process, and of those around it."""

from datetime import timedelta

from makoflow.formats.messages import REMADV
from makoflow.gateway.archive import carried
from makoflow.gateway.submissions import Submissions
from makoflow.reports import Closed
from makoflow.testing import berlin
from tests.domains import conftest as domains
from tests.domains import invoices
from tests.domains import test_lieferbeginn as lieferbeginn
from tests.domains.cast import STRANGER
from tests.gabi_gas import conftest as gabi_gas
from tests.gabi_gas import wire
from tests.gabi_gas.test_nomination import DUE, KEY, call, mengen, nominate
from tests.redispatch import conftest as redispatch
from tests.redispatch.samples import EIV, NB, acknowledgement, activation, order

gas, play, new_world, switch = gabi_gas.gas, redispatch.play, domains.new_world, lieferbeginn.switch
ledger, world = invoices.ledger, invoices.world


def close(market, participant, process):
    submissions = Submissions(participant.installation, participant.cluster, "default")
    participant.cluster.broker.append(submissions.repair(process, Closed("by phone"), "k", "key:a").record)
    market.settle()
    assert participant.process(process).status == "closed_by_hand"


def test_an_outdated_document_leaves_an_order_closed_and_a_higher_version_opens_it(play):
    market = play(EIV)
    market[EIV].receive(activation(version=2))
    process = market[EIV].processes()[0].id
    close(market, market[EIV], process)
    market.advance(timedelta(minutes=10))

    market[EIV].receive(activation(version=1))
    found = market[EIV].process(process)
    assert (found.status, found.waiting, found.due) == ("closed_by_hand", None, None)

    market[EIV].receive(activation(version=3))
    found = market[EIV].process(process)
    assert (found.status, found.due) == ("received", berlin("2027-01-04 10:15"))


def test_a_nomination_that_is_opened_again_has_its_frist_back(gas):
    market = gas(wire.TK, wire.NB)
    nominate(market)
    close(market, market[wire.NB], market.keyed(wire.NB, KEY).id)
    assert market.state(wire.NB, KEY) == ("closed_by_hand", None)

    call(market, wire.TK, "renominate", mengen=mengen(5))

    assert market.state(wire.NB, KEY) == ("nominated", DUE)
    market.at("2027-01-07 15:01")
    assert market.state(wire.NB, KEY)[0] == "overdue"


def test_a_closed_nomination_misses_no_frist_and_still_takes_its_answer(gas):
    market = gas(wire.TK, wire.NB)
    nominate(market)
    close(market, market[wire.TK], market.keyed(wire.TK, KEY).id)

    market.at("2027-01-07 15:01")
    assert market.state(wire.TK, KEY) == ("closed_by_hand", None)
    call(market, wire.NB, "confirm")

    assert market.state(wire.TK, KEY) == ("confirmed", None)
    assert market.events(wire.TK, KEY, "nomres_missed") == []


def test_closing_an_anmeldung_cancels_its_question_to_the_old_supplier(switch):
    world = switch()

    close(world.market, world.erp("NB"), world.one("NB", lieferbeginn.NB).id)

    assert world.one("LFA", lieferbeginn.LFA).waiting.expects == ["confirm-cancel", "reject-cancel"]


def test_a_documents_acknowledgement_is_among_its_messages(play):
    market = play(NB)
    process = market[NB].start("redispatch-aktivierung-sender", EIV, order(id="A", receiver_role="A27"))

    market[NB].receive(acknowledgement("A"))

    found = [(each.direction, each.reference) for each in carried(market[NB].timeline(process))]
    assert found == [("out", "A"), ("in", "ACK-1")]


def test_a_closed_invoice_records_a_later_remadv(world):
    world.bill("R1", payer=STRANGER)
    (invoice,) = world.all("NB", "rechnung-sender")
    close(world.market, world.erp("NB"), invoice.id)

    world.inject("NB", REMADV[33001], "A1", {"rechnungen": [invoices.line("R1")]})

    assert world.shown("NB", "R1", "ignored", "reason") == ["the invoice is closed_by_hand"]
