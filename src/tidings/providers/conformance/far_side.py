"""What the suite asks of a stand-in for a provider, whatever protocol it speaks."""

from typing import Literal, Protocol

Case = Literal[
    "accepted",
    "gone",
    "rejected",
    "throttled",
    "bad_credentials",
    "server_error",
    "unknown_error",  # A refusal that no document describes.
    "echo",  # A refusal that quotes the credentials, at length and with control characters.
    "unreachable",  # The suite stops the far side itself.
    "no_answer",  # It reads the message and stays silent.
    "hang_up",  # It reads the message and closes the connection.
    "garbage",  # It reads the message and answers in no known protocol.
    "garbled_success",  # It starts to say yes, and goes on with nonsense.
    "oversized",  # It starts to say yes, and goes on for megabytes.
]


class FarSide(Protocol):
    @property
    def address(self) -> str:
        """Where it listens, in whatever form the subject's `options` wants."""

    @property
    def sends(self) -> int:
        """How many times an adapter has tried to hand it a message."""

    async def start(self) -> None:
        """Listen on a free port of 127.0.0.1."""

    async def stop(self) -> None:
        """Stop listening and close every connection. May be called twice."""

    def play(self, case: Case, echo: str) -> None:
        """Treat messages this way from now on. `echo` is the text to quote in the case of that name."""
