"""`makoflow partner`: the directory, and trying a partner out."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

import msgspec
import typer

from makoflow.as4.names import KeyReference, TlsVersion
from makoflow.cli.operate import author, connected, record_change
from makoflow.cli.options import CONFIG_FILE, DATA_DIR, AsJson, ConfigFile, DataDir, OwnParty, group
from makoflow.errors import Refusal, SetupError

if TYPE_CHECKING:
    from makoflow.processors.directory import Entry
    from makoflow.processors.installation import Installation
    from makoflow.processors.partners import Partners

partner = group("The partner directory.")

MpId = Annotated[str, typer.Argument(metavar="MP_ID")]
Tenant = Annotated[str | None, typer.Option(help="Whose directory, if there are several tenants.")]

_SOURCES = {
    "configuration": "from the configuration",
    "operator": "set at run time",
    "partin": "from its PARTIN",
    "certificate": "from its certificate",
}


@contextmanager
def _partners(config: Path, data_dir: Path, tenant: str | None) -> Iterator[Partners]:
    from makoflow.processors.partners import Partners, catch_up

    with connected(config, data_dir, partners=True) as (installation, cluster):
        tenants = sorted({party.tenant for party in installation.parties.values()})
        if tenants[1:] and not tenant:
            raise Refusal("tenant_unknown", f"choose one of {', '.join(tenants)} with --tenant")
        catch_up(installation, cluster)
        yield Partners(installation, cluster, tenant or tenants[0], author())


def _print(mp_id: str, view: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(msgspec.json.encode({"mp_id": mp_id, **view}).decode())
        return
    print(mp_id, " ".join(view["roles"]) or "(roles not given)")
    for route in view["routes"]:
        target = f"{route['url']} ({_SOURCES[route['source']]})" if route["url"] else "no endpoint"
        print(f"  {route['party']} sends by {route['transport']}: {target}")
    for each in view["certificates"]:
        valid = f"{each['valid_from']:%F} to {each['valid_until']:%F}"
        print(f"  {each['use']} certificate {each['serial']}: {valid}{_remark(each)}")


def _remark(certificate: dict[str, Any]) -> str:
    from makoflow.clock import system_clock
    from makoflow.processors.partners import EXPIRY_WARNING

    now = system_clock()
    if (left := certificate["valid_until"] - now) < EXPIRY_WARNING:
        return ", EXPIRED" if left.days < 0 else f", ENDS WITHIN {left.days + 1} DAYS"
    return ", not valid yet" if certificate["valid_from"] > now else ""


@partner.command("list")
def list_partners(
    mp_id: Annotated[str | None, typer.Argument(metavar="[MP_ID]")] = None,
    tenant: Tenant = None,
    as_json: AsJson = False,
    config: ConfigFile = CONFIG_FILE,
    data_dir: DataDir = DATA_DIR,
) -> None:
    """Show how each partner is reached, and when its certificates end."""
    with _partners(config, data_dir, tenant) as partners:
        if not (mp_ids := [mp_id] if mp_id else partners.mp_ids()) and not as_json:
            print("The directory is empty. Add a partner with `makoflow partner set`.")
        for each in mp_ids:
            if (view := partners.view(each)) is None:
                raise Refusal("partner_unknown", f"{each} is not in the directory")
            _print(each, view, as_json)


@partner.command("set")
def set_partner(
    mp_id: MpId,
    transport: Literal["rest", "as4"] | None = None,
    url: Annotated[str | None, typer.Option(help="With '', AS4 goes by the certificate's URL.")] = None,
    certificate: Annotated[list[Path] | None, typer.Option(help="Add this file's certificates.")] = None,
    drop_certificates: Annotated[
        bool, typer.Option("--drop-certificates", help="First drop those that were added before.")
    ] = False,
    role: Annotated[list[str] | None, typer.Option(help="Once for each of its roles.")] = None,
    sparte: Literal["strom", "gas"] | None = None,
    token_env: Annotated[
        str | None, typer.Option(metavar="NAME", help="The outbox's environment variable with REST's token.")
    ] = None,
    key_reference: KeyReference | None = None,
    tls: TlsVersion | None = None,
    bundle: bool | None = None,
    tenant: Tenant = None,
    config: ConfigFile = CONFIG_FILE,
    data_dir: DataDir = DATA_DIR,
) -> None:
    """Add a partner, or change what is given. It takes effect at once."""
    from makoflow.as4.certificates import read_certificates
    from makoflow.processors.directory import Contact
    from makoflow.routes import Role

    fields = {
        "transport": transport,
        "url": url,
        "certificates": [each.der for path in certificate or () for each in read_certificates(path)],
        "roles": role or None,
        "sparte": sparte,
        "token_env": token_env,
        "key_reference": key_reference,
        "tls": tls,
        "bundle": bundle,
    }
    if unknown := [each for each in role or () if each not in get_args(Role)]:
        raise typer.BadParameter(f"{unknown[0]} is none of {', '.join(get_args(Role))}", param_hint="--role")
    contact = msgspec.convert(fields, Contact)
    with _partners(config, data_dir, tenant) as partners:
        partners.change(mp_id, contact, drop_certificates=drop_certificates)
        _print(mp_id, partners.view(mp_id) or {}, as_json=False)


@partner.command()
def reset(
    mp_id: MpId, tenant: Tenant = None, config: ConfigFile = CONFIG_FILE, data_dir: DataDir = DATA_DIR
) -> None:
    """Forget what was set at run time. A configured partner remains, as it is configured."""
    with _partners(config, data_dir, tenant) as partners:
        partners.reset(mp_id)
        if view := partners.view(mp_id):
            _print(mp_id, view, as_json=False)
        else:
            print(f"{mp_id} has left the directory. Messages for it wait until it is added again.")


def _by_as4(installation: Installation, party: str | None, mp_id: str) -> tuple[str, Entry]:
    from makoflow.clock import system_clock

    able = [each.mp_id for each in installation.parties.values() if each.as4 and party in (None, each.mp_id)]
    if len(able := [each for each in able if each != mp_id]) != 1:
        raise Refusal("party_unknown", "--party must name one [[party]] that has an `as4` directory")
    entry = installation.directory.entry(able[0], mp_id, system_clock(), by_as4=True)
    if not (entry and entry.url):
        text = f"{mp_id} has no AS4 endpoint; give its certificate with `makoflow partner set`"
        raise Refusal("partner_unknown", text)
    return able[0], entry


@partner.command()
def ping(
    mp_id: MpId, party: OwnParty = None, config: ConfigFile = CONFIG_FILE, data_dir: DataDir = DATA_DIR
) -> None:
    """Run the AS4 test service against a partner, and say which step fails. makoflow need not be running."""
    import asyncio
    import logging

    from makoflow.as4.client import STEPS, Failure
    from makoflow.clock import system_clock
    from makoflow.processors.outbox.ping import run_test_service
    from makoflow.processors.partners import catch_up
    from makoflow.runtime import host
    from makoflow.runtime.as4 import open_trust
    from makoflow.runtime.cluster import connect, load_installation

    host.configure_logging(logging.WARNING)
    installation = load_installation(config)
    try:
        with connect(installation, data_dir, create=False) as cluster:
            catch_up(installation, cluster)
    except SetupError as error:
        if error.code not in ("kafka_missing", "installation_missing"):
            raise
        print("makoflow is not running, so only the configuration counts.")
    sender, entry = _by_as4(installation, party, mp_id)
    print(f"{sender} to {mp_id} at {entry.url}")
    trust, failure = open_trust(installation.config, system_clock, None), None
    assert trust
    try:
        asyncio.run(run_test_service(trust, sender, entry, installation.config.network.reach()))
    except Failure as error:
        failure = error
    for step, name in STEPS.items():
        if failure and failure.step == step:
            print(f"FAILED  {name}: {failure.text}")
            raise typer.Exit(1)
        print("none   " if step == "tls" and (entry.url or "").startswith("http:") else "ok     ", name)


@partner.command()
def switch(
    mp_id: MpId, party: OwnParty = None, config: ConfigFile = CONFIG_FILE, data_dir: DataDir = DATA_DIR
) -> None:
    """Ask a partner to switch to AS4. Once it confirms, we send by AS4 too."""
    from makoflow.processors.outbox.control import path_switch
    from makoflow.processors.partners import catch_up

    with connected(config, data_dir, partners=True) as (installation, cluster):
        catch_up(installation, cluster)
        sender, _ = _by_as4(installation, party, mp_id)
        record_change(cluster, installation.parties[sender].tenant, "partner.switch", mp_id)
        cluster.broker.append(path_switch(cluster, sender, mp_id, "request", cluster.clock())).result()
    print("The request is queued. If it fails, it becomes a dead letter.")
