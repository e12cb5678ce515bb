"""Bodies of calls that send meter values."""

from makoflow.testing import berlin


def lastgang(malo, beginn, werte, obis="1-1:1.29.0", **lokation):
    register = {"obis": obis, "lastgang": {"beginn": berlin(beginn).isoformat(), "werte": werte}}
    return {"lokationen": [{"meldepunkt": malo, "register": [register], **lokation}]}
