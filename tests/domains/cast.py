"""A world with parties of the test's choice, and a stranger whose messages no process has checked."""

from datetime import timedelta
from itertools import count

import msgspec

from makoflow.formats import Header, read_header
from makoflow.formats.aperak import FEHLERMELDUNG
from makoflow.formats.writer import write_interchange
from makoflow.processors.sending import render
from makoflow.testing import Market, berlin
from tests.domains.world import World

STRANGER = "FREMD"


class Cast(World):
    """Each party's role is its name, unless `roles` gives another. They share an installation."""

    def __init__(self, names, sparte="strom", now="2027-01-04 10:00", roles=None, families=None, **settings):
        prefix, names = "99" if sparte == "strom" else "98", names.split()
        self.sparte, self._references = sparte, count(1)
        self.ids = {name: f"{prefix}0{index:09}0" for index, name in enumerate([*names, STRANGER], 1)}
        self.names = {mp_id: name for name, mp_id in self.ids.items()}
        parties = {self.ids[name]: [(roles or {}).get(name, name)] for name in names}
        self.market = Market(
            parties,
            now=berlin(now),
            outsiders=[self.ids[STRANGER]],
            together=[list(parties)],
            roles_known=True,
            families=families,
            config={"family": settings},
        )
        self._host = self.erp(names[0])

    def wait(self):
        """Until what looks for a process has given up."""
        self.market.advance(timedelta(seconds=30))
        self.market.advance(timedelta(seconds=30))

    def inject(self, receiver, declaration, number, fields, *, edit=lambda text: text):
        """The stranger sends it."""
        sender, receiver, now = self.ids[STRANGER], self.ids[receiver], self.market.now
        message = msgspec.convert(fields, declaration.struct)
        validator = self._host.installation.validator(receiver)
        text, application = render(validator, sender, receiver, declaration, message, now, number)
        reference = f"F{next(self._references)}"
        header = Header(
            sender=sender, receiver=receiver, reference=reference, prepared=now, application=application
        )
        self._host.receive(edit(write_interchange(header, [text])))

    def sent_out(self, kind):
        """The interchanges of that message type which the stranger has got."""
        return [each for each in self.market.inbox[self.ids[STRANGER]] if f"+{kind}:".encode() in each]

    def refuse(self, receiver, kind, index=-1):
        """The stranger answers a message of that type, by default the last, with a negative APERAK."""
        data = self.sent_out(kind)[index]
        header, number = read_header(data), data.partition(b"'BGM+")[2].split(b"'")[0].split(b"+")[1]
        error = {"code": "Z31", "message": "1", "document": number.decode()}
        fields = {"interchange": header.reference, "prepared": header.prepared, "errors": [error]}
        self.inject(receiver, FEHLERMELDUNG, None, fields)

    def letters(self):
        return [each.code for each in self._host.dead_letters()]
