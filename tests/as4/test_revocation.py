"""CRLs from files and from a distribution point."""

import asyncio
from datetime import timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding

from makoflow.as4.pki import certify, named
from makoflow.errors import MakoflowError, SetupError
from tests.as4.stand_in import stand_in
from tests.as4.wire import Request, error_of, is_receipt
from tests.as4.world import DAY, NOW, VALID, World, der, pem
from tests.samples import LF

HOUR = timedelta(hours=1)


@pytest.fixture
def verdict():
    """Once any fetch that the check has begun is over."""

    async def check(trust, chain):
        try:
            await trust.check(tuple(map(der, chain)))
        except MakoflowError as error:
            return error.code
        finally:
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
        return "good"

    with asyncio.Runner() as runner:
        yield lambda trust, *chain: runner.run(check(trust, chain))


@pytest.fixture
def point(world):
    """It serves its `crl`, the only one that the sub-CA has. Its `leaf` names it."""
    with stand_in(lambda *_: (200, {}, server.crl) if server.crl else (503, {}, b"")) as server:
        server.crl = world.pki.ca.crl(NOW, lasts=DAY)
        server.leaf = world.issue(LF, "signing", points(server.url))
        server.revoking = lambda at: world.pki.ca.crl(at, [server.leaf.certificate.serial_number], DAY)
        world.crls.pop()
        world.clock.set(NOW)
        yield server


def points(url, issuer=None):
    issuers = issuer and [x509.DirectoryName(issuer.certificate.subject)]
    return x509.CRLDistributionPoints(
        [x509.DistributionPoint([x509.UniformResourceIdentifier(url)], None, None, issuers)]
    )


def crl_with(issuer, extension):
    builder = x509.CertificateRevocationListBuilder(issuer.certificate.subject, NOW, NOW + DAY)
    return builder.add_extension(extension, True).sign(issuer.key, SHA256()).public_bytes(Encoding.DER)


def scope(*, users=False, cas=False, reasons=None):
    return x509.IssuingDistributionPoint(None, None, users, cas, reasons, False, False)


def twice(verdict, world, trust, leaf, at):
    """A refresh runs beside the check that has begun it, and counts from the next."""
    world.clock.set(at)
    verdict(trust, leaf)
    world.clock.set(at + HOUR / 30)
    return verdict(trust, leaf)


def test_a_list_without_entries_vouches_and_is_fetched_once(world, point, verdict):
    trust, other = world.trust(), world.issue(LF, "tls", points(point.url))

    assert (verdict(trust, point.leaf), verdict(trust, other), len(point.requests)) == ("good", "good", 1)


def test_a_refresh_brings_a_revocation(world, point, verdict):
    assert verdict(trust := world.trust(), point.leaf) == "good"
    point.crl = point.revoking(NOW + HOUR)

    assert twice(verdict, world, trust, point.leaf, NOW + 2 * HOUR) == "certificate_revoked"


def test_an_older_forged_or_broken_list_undoes_no_revocation(world, point, verdict, tmp_path):
    point.crl, trust = point.revoking(NOW), world.trust()
    assert verdict(trust, point.leaf) == "certificate_revoked"
    forged = World(tmp_path / "foreign", ()).pki.ca.crl(NOW + HOUR)

    for index, point.crl in enumerate([world.pki.ca.crl(NOW - HOUR), forged, b"<html/>"], 1):
        assert twice(verdict, world, trust, point.leaf, NOW + 2 * index * HOUR) == "certificate_revoked"
    assert len(point.requests) == 7


def test_an_older_list_does_not_replace_one_without_entries(world, point, verdict):
    assert verdict(trust := world.trust(), point.leaf) == "good"
    point.crl = world.pki.ca.crl(NOW - 10 * DAY, lasts=DAY)

    assert twice(verdict, world, trust, point.leaf, NOW + 2 * HOUR) == "good"


def test_a_ca_is_distrusted_three_days_after_its_list_has_run_out(world, point, verdict):
    assert verdict(trust := world.trust(), point.leaf) == "good"
    point.crl = None

    assert twice(verdict, world, trust, point.leaf, NOW + 4 * DAY - HOUR) == "good"
    assert twice(verdict, world, trust, point.leaf, NOW + 4 * DAY + HOUR) == "crl_missing"

    point.crl = world.pki.ca.crl(NOW + 4 * DAY)
    world.clock.set(NOW + 4 * DAY + 2 * HOUR)
    assert verdict(trust, point.leaf) == "good"


def test_the_cache_outlasts_a_restart_while_the_point_is_down(world, point, verdict, tmp_path):
    cache = tmp_path / "cache"
    assert verdict(world.trust(cache=cache), point.leaf) == "good"
    point.crl = None

    assert verdict(world.trust(cache=cache), point.leaf) == "good"
    assert verdict(world.trust(), point.leaf) == "crl_missing"

    (file,) = cache.iterdir()
    file.write_bytes(file.read_bytes()[:-9])
    assert verdict(world.trust(cache=cache), point.leaf) == "crl_missing"


def test_the_point_of_a_foreign_certificate_is_never_asked(world, point, verdict, tmp_path):
    foreign = World(tmp_path / "foreign", ())
    chain = foreign.issue(LF, "signing", points(point.url)), foreign.pki.ca

    assert (verdict(world.trust(), *chain), point.requests) == ("certificate_untrusted", [])


def test_the_roots_list_may_come_from_the_signer_that_it_has_named(world, point, verdict, tmp_path):
    signer = certify(world.pki.root, named("CRL-Signer"), VALID, ["crl_sign"])
    impostor = certify(world.pki.ca, named("CRL-Signer"), VALID, ["crl_sign"])
    ca = certify(
        world.pki.root, named("2.CA"), VALID, ["key_cert_sign", "crl_sign"], points(point.url, signer)
    )
    chain = certify(ca, named("a.EMT.MAK", LF), VALID, ["digital_signature"]), ca
    (signers := tmp_path / "signers.crt").write_bytes(pem(signer, impostor))
    (own := tmp_path / "2.crl").write_bytes(ca.crl(NOW))

    for point.crl, expected in (
        (signer.crl(NOW), "good"),
        (signer.crl(NOW, [ca.certificate.serial_number]), "certificate_revoked"),
        (impostor.crl(NOW), "crl_missing"),
    ):
        assert verdict(world.trust(trust=[*world.trusted, signers], crls=[own]), *chain) == expected


@pytest.mark.parametrize(
    ("extension", "expected"),
    [
        (scope(users=True), "good"),
        (scope(cas=True), "crl_missing"),
        (scope(reasons=frozenset([x509.ReasonFlags.superseded])), "crl_missing"),
        (x509.DeltaCRLIndicator(1), "crl_missing"),
    ],
    ids=["for users", "for CAs", "for one reason", "delta"],
)
def test_a_list_vouches_only_for_what_it_covers(world, point, verdict, extension, expected):
    point.crl = crl_with(world.pki.ca, extension)

    assert verdict(world.trust(), point.leaf) == expected


def test_every_list_in_one_file_counts(world, verdict, tmp_path):
    leaf, ca = world.holder(LF, "signing"), world.pki.ca
    lists = world.pki.root.crl(NOW), ca.crl(NOW - DAY), ca.crl(NOW, [leaf.certificate.serial_number])
    (file := tmp_path / "all.crl").write_bytes(b"".join(lists))

    assert verdict(world.trust(crls=[file]), leaf) == "certificate_revoked"


@pytest.mark.parametrize("content", [None, b"", b"-----BEGIN X509 CRL-----\nMAA=\n-----END X509 CRL-----"])
def test_a_file_that_is_no_list_stops_the_start(world, tmp_path, content):
    if content is not None:
        (tmp_path / "a.crl").write_bytes(content)

    with pytest.raises(SetupError, match=r"crl_invalid: .*a\.crl"):
        world.trust(crls=[tmp_path / "a.crl"])


def test_a_new_file_revokes_a_sender_while_we_serve(station, world, at_once):
    assert is_receipt(*station.post(*Request(world)))

    world.revoke(world.holder(LF, "signing"))

    assert error_of(station.post(*Request(world))[1]) == "EBMS:0101"


def test_without_a_list_the_sender_is_asked_to_resend_unless_the_check_is_off(world):
    with world.station(crls=[]) as strict, world.station(crls=[], check_revocation=False) as lax:
        status, body = strict.post(*Request(world))

        assert (status, error_of(body), strict.stored()) == (503, "EBMS:0202", [])
        assert is_receipt(*lax.post(*Request(world)))


@pytest.mark.parametrize("restarts", [False, True])
def test_after_a_lull_the_first_check_already_has_the_new_list(world, point, verdict, tmp_path, restarts):
    trust = world.trust(cache=tmp_path / "crls")
    assert verdict(trust, point.leaf) == "good"
    point.crl = point.revoking(NOW + HOUR)
    world.clock.set(NOW + 3 * DAY)

    trust = world.trust(cache=tmp_path / "crls") if restarts else trust

    assert verdict(trust, point.leaf) == "certificate_revoked"
