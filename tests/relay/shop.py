"""A program that makes transactions from four threads, and rolls a third back. Run as: shop.py django|sqlalchemy

Each line of its input asks for a range of them. A transaction adds its number to a table, and sends it to a user.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

THREADS, USERS = 4, 40  # A user's transactions all fall to one thread, and so have an order.


class Declined(Exception):
    pass


def send_of(number):
    user = {"id": f"user-{number % USERS}", "email": f"user-{number % USERS}@example.com"}
    return {"user": user, "content": {"email": {"subject": "Your order", "text": str(number)}}, "kind": "orders"}


def decide(number):
    if number % 3 == 2:
        raise Declined


def with_django():
    import django

    sys.path[0], os.environ["DJANGO_SETTINGS_MODULE"] = ".", "shop.settings"
    django.setup()
    from django.core.management import call_command
    from django.db import connection, transaction

    import tidings.django

    call_command("migrate", "tidings", verbosity=0)

    @transaction.atomic
    def order(number):
        connection.cursor().execute("INSERT INTO orders VALUES (%s)", [number])
        tidings.django.send(**send_of(number))
        decide(number)

    return order


def with_sqlalchemy():
    from sqlalchemy import MetaData, create_engine, text
    from sqlalchemy.orm import Session

    import tidings.sqlalchemy

    engine = create_engine(os.environ["DATABASE_URL"].replace("postgresql:", "postgresql+psycopg:"))
    tidings.sqlalchemy.outbox_table(MetaData()).create(engine)

    def order(number):
        with Session(engine) as session, session.begin():
            session.execute(text("INSERT INTO orders VALUES (:number)"), {"number": number})
            tidings.sqlalchemy.send(session, **send_of(number))
            session.flush()
            decide(number)

    return order


def main():
    order = {"django": with_django, "sqlalchemy": with_sqlalchemy}[sys.argv[1]]()

    def order_each(numbers):
        for number in numbers:
            with suppress(Declined):
                order(number)

    print("ready", flush=True)
    with ThreadPoolExecutor(THREADS) as threads:
        for line in sys.stdin:
            numbers = range(*map(int, line.split()))
            list(threads.map(order_each, [numbers[thread::THREADS] for thread in range(THREADS)]))
            print("done", flush=True)


if __name__ == "__main__":
    main()
