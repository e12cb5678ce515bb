"""Every error that makoflow raises on purpose.

MakoflowError
├── SetupError     configuration, catalogue or cluster is wrong; nothing has started
├── Refusal        this input cannot be accepted; repeating it does not help
├── Unavailable    Kafka or the registry did not answer; repeating helps
│   └── Aborted    the transaction was rolled back; the loop redoes it
└── Fenced         this worker has lost its identity and must exit
"""

from typing import ClassVar


class MakoflowError(Exception):
    """`code` is stable. `text` names the thing, the cause and the next step, but no customer."""

    retryable: ClassVar[bool] = False

    def __init__(self, code: str, text: str) -> None:
        super().__init__(f"{code}: {text}")
        self.code = code
        self.text = text


class SetupError(MakoflowError):
    pass


class Refusal(MakoflowError):
    pass


class Unavailable(MakoflowError):
    retryable = True


class Aborted(Unavailable):
    pass


class Fenced(MakoflowError):
    pass
