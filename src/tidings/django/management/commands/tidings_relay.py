"""manage.py tidings_relay"""

import re
from argparse import ArgumentParser
from collections.abc import Sequence
from functools import partial
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import Error, connections, router

from tidings.client import Problem
from tidings.django.models import OutboxRow
from tidings.django.sending import connect
from tidings.relay import command
from tidings.relay.outbox import DatabaseFailed, Outbox


class Command(BaseCommand):
    help = command.SUMMARY

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--database", choices=tuple(connections), help="the one that `send` was given as `using`")
        command.add_options(parser)

    def handle(self, *_: object, **options: Any) -> None:
        outbox = Outbox(partial(_execute, options["database"] or router.db_for_write(OutboxRow)))
        try:
            command.run(outbox, connect, options, self._say)
        except Problem as problem:
            raise CommandError(problem.detail) from None

    def _say(self, text: str) -> None:
        self.stdout.write(text)
        self.stdout.flush()


def _execute(database: str, sql: str, /, **values: object) -> Sequence[Sequence[Any]]:
    connection = connections[database]
    try:
        with connection.cursor() as cursor:
            cursor.execute(re.sub(r":(\w+)", r"%(\1)s", sql), values or None)
            return list(cursor.fetchall()) if cursor.description else []
    except Error as error:
        connection.close()  # Outside a request, nothing else replaces a broken connection.
        raise DatabaseFailed(error) from None
