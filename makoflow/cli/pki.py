"""`makoflow pki`."""

import json
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from makoflow.errors import SetupError


def pki(
    directory: Path,
    holders: Annotated[
        list[str],
        typer.Argument(metavar="MP_ID=URL...", help="Such as 9900259000002=https://localhost:8443/as4"),
    ],
) -> None:
    """Make a throwaway test PKI, or add to one. An MP-ID that it has already gets successors."""
    from makoflow.as4.pki import CRLS, TRUST, Pki
    from makoflow.clock import system_clock
    from makoflow.config import check_url
    from makoflow.formats.identifiers import is_mp_id

    pairs = [each.partition("=")[::2] for each in holders]
    for mp_id, url in pairs:
        try:
            check_url(url)
        except ValueError:
            url = ""
        if not (is_mp_id(mp_id) and url.startswith("https://") and url.isascii()):
            raise typer.BadParameter("each is an MP-ID of 13 digits, then =, then its https:// URL in ASCII")
    if len(dict(pairs)) < len(pairs):
        raise typer.BadParameter("an MP-ID is given twice")
    # Another machine's clock may be a little behind.
    since = system_clock() - timedelta(minutes=5)
    try:
        authority = Pki(directory.absolute(), since)
        folders = [authority.enrol(mp_id, url, since) for mp_id, url in pairs]
    except (OSError, ValueError, TypeError) as error:
        raise SetupError("directory_unusable", f"cannot make a PKI in {directory}: {error}") from error

    def toml(*paths: Path) -> str:
        return ", ".join(json.dumps(str(each), ensure_ascii=False) for each in paths)

    print("# For tests only: no market partner trusts this root.\n[as4]")
    print(f"trust = [{toml(*(authority.directory / each for each in TRUST))}]")
    print(f"crls = [{toml(*(authority.directory / each for each in CRLS))}]")
    for folder in folders:
        print(f"\n# In the [[party]] {folder.name}:\n#   as4 = {toml(folder)}")
        print('# In a [[partner]] for it:\n#   transport = "as4"')
        print(f"#   certificates = [{toml(*sorted(folder.glob('encryption*.crt')))}]")
    print('\n# For a partner on this machine:\n#   [network]\n#   allow = ["localhost"]')
