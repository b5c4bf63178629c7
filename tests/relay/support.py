import sys
from urllib.parse import urlsplit

from django.core.management import call_command

from tests.support.recipes import write_files

MANAGE = (sys.executable, "manage.py")


def django_project(directory, postgres_url=None):
    """What `startproject` makes, with the recipe followed. Without a URL it is on SQLite."""
    directory.mkdir()
    call_command("startproject", "shop", str(directory))
    write_files("django", directory)
    if postgres_url:
        url = urlsplit(postgres_url)
        database = {"ENGINE": "django.db.backends.postgresql", "NAME": url.path[1:], "HOST": url.hostname}
        database |= {"PORT": url.port, "USER": url.username, "PASSWORD": url.password}
        with (directory / "shop/settings.py").open("a") as settings:
            settings.write(f"DATABASES = {{'default': {database!r}}}\n")
    return directory


async def access_to(node):
    return {"TIDINGS_URL": node.url, "TIDINGS_API_KEY": await node.create_key("send")}
