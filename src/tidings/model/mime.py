"""A mail that its sender wrote whole (RFC 5322). Only its head is read, so that its body keeps every byte."""

import re
from email.policy import default as default_policy
from email.utils import getaddresses
from typing import NamedTuple, Self

from tidings.model.problems import Invalid, TooLarge

MAX_MAIL = 10 * 2**20
MAX_HEAD = 64 * 2**10
KIND_HEADER = "x-tidings-kind"

_HEADER = re.compile(rb"([!-9;-~]++)[ \t]*+:.*+\n(?:[ \t].*+\n)*+")


class Header(NamedTuple):
    name: str  # In lower case.
    lines: bytes  # As written, from its name to its last line break.

    @property
    def value(self) -> str:
        return self.lines.partition(b":")[2].replace(b"\r\n", b"").strip().decode(errors="replace")

    @property
    def text(self) -> str:
        """With its encoded words decoded."""
        return _decoded(self.value)

    @property
    def mailboxes(self) -> list[tuple[str, str]]:
        """Each address, which is not checked yet, with its name."""
        try:
            return [(address, _decoded(name)) for name, address in getaddresses([self.value])]
        except RecursionError:  # Comments may nest without end.
            return []


class WrittenMail(NamedTuple):
    headers: list[Header]
    body: bytes

    @classmethod
    def parse(cls, data: bytes) -> Self:
        """As mail servers do, it takes any line ending, and starts the body at the first line that is no header."""
        if len(data) > MAX_MAIL:
            raise TooLarge(f"The mail is over {MAX_MAIL // 2**20} MB. Send a link in place of its attachments.")
        if b"\0" in data:
            raise Invalid("The mail holds a NUL byte. Encode its binary parts in base64.", code="nul_character")
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n").replace(b"\n", b"\r\n")
        return cls.split(data if data.endswith(b"\r\n") else data + b"\r\n")

    @classmethod
    def split(cls, data: bytes) -> Self:
        """For a mail that has been through `parse` before."""
        headers, at = [], data.index(b"\n") + 1 if data.startswith(b"From ") else 0  # The first line of an mbox.
        while match := _HEADER.match(data, at):
            headers.append(Header(match[1].decode().lower(), match[0]))
            if (at := match.end()) > MAX_HEAD:
                raise TooLarge(f"The mail's headers are over {MAX_HEAD // 1024} KB. Remove some.")
        return cls(headers, data[at + 2 if data.startswith(b"\r\n", at) else at :])

    def header(self, name: str) -> Header | None:
        return next((each for each in self.headers if each.name == name), None)

    def text_of(self, name: str) -> str:
        return header.text if (header := self.header(name)) else ""

    def without(self, *names: str) -> "WrittenMail":
        return WrittenMail([each for each in self.headers if each.name not in names], self.body)

    def __bytes__(self) -> bytes:
        return b"".join([*(each.lines for each in self.headers), b"\r\n", self.body])


def _decoded(value: str) -> str:
    return str(default_policy.header_factory("subject", value)) if "=?" in value else value
