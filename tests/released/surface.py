"""The names that the manual shows, and what counts as breaking a program that follows it."""

import inspect
import re
from importlib import import_module

import typer.main

from tidings.cli import app

# Each module that the manual tells a program to import from, by the page that does.
_MODULES = {
    "docs/clients.md": ("tidings", "tidings.client", "tidings.testing.outbox"),
    "docs/providers/writing.md": (
        *("tidings.providers", "tidings.providers.hosted", "tidings.providers.conformance"),
        *("tidings.model.messages", "tidings.model.parsing"),
    ),
}


def names():
    """Every command, flag, class, function, method and parameter that there is."""
    python = [f"{module}.{name}" for each in _MODULES.values() for module in each for name in _python_names(module)]
    return [*_commands(typer.main.get_command(app), "tidings"), *python]


def shown_names(checkout):
    """Those of them that the checkout's manual has in its code, which alone a release promises to keep."""
    manual = _words_in_code(checkout / "README.md", *checkout.glob("docs/**/*.md"))
    shown = [name for name in _commands(typer.main.get_command(app), "tidings") if set(name.split()) <= manual]
    for page, modules in _MODULES.items():
        words = _words_in_code(checkout / page) | {"__init__"}
        for module in modules:
            found = [name for name in _python_names(module) if set(re.findall(r"\b[^\W\d]\w*", name.lower())) <= words]
            shown += [f"{module}.{name}" for name in found]
    return shown


def _words_in_code(*pages):
    """In lower case, since the manual often shows a class through an instance that is named after it."""
    code = [span for page in pages for span in re.findall(r"```.*?```|`[^`]+`", page.read_text(), re.DOTALL)]
    return set(re.findall(r"[\w-]+", " ".join(code).lower()))


def _commands(command, name):
    """Each command, and each of its flags after it."""
    flags = [f"{name} {flag}" for each in command.params for flag in each.opts if flag.startswith("-")]
    below = getattr(command, "commands", {})
    return [name, *flags, *(found for word, each in below.items() for found in _commands(each, f"{name} {word}"))]


def _python_names(module_name):
    """Each class, function and method, and each parameter after it, with its place if it has one."""
    module = import_module(module_name)
    its_own = [name for name, each in vars(module).items() if getattr(each, "__module__", None) == module_name]
    exported = {name: getattr(module, name) for name in getattr(module, "__all__", its_own)}
    methods = {
        f"{owner}.{name}": method
        for owner, each in exported.items()
        for name, method in inspect.getmembers(each, inspect.isfunction)
    }
    return [
        found
        for name, each in (exported | methods).items()
        for found in [name, *(_parameters(name, each) if inspect.isfunction(each) else ())]
    ]


def _parameters(name, function):
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.name != "self" and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{name} {each.name}" + (f" {place}" if each.kind is each.POSITIONAL_OR_KEYWORD else "")


def losses(old, new, where=""):
    """Where a reply no longer says what it said. It may say more."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [found for key in old for found in losses(old[key], new.get(key, ...), f"{where}/{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [found for at, each in enumerate(old) for found in losses(each, new[at], f"{where}/{at}")]
    return [] if old == new else [where]


def breaks(old, new):
    """What a program written against one OpenAPI document would miss, or newly need, in another."""
    (offered, needed), (offers, needs) = _facts(old), _facts(new)
    return sorted(offered - offers) + sorted(fact for fact, owner in needs - needed if owner in offered)


def _facts(document):
    """What the document offers, and what it requires of callers, each with the thing that requires it."""
    offers, needs = set(), set()

    def walk(schema, where, sent):
        if "$ref" in schema:
            return walk(document["components"]["schemas"][schema["$ref"].rpartition("/")[2]], where, sent)
        offers.update([where, *(f"{where} = {value}" for value in schema.get("enum", ()))])
        if "type" in schema:
            offers.add(f"{where}: {schema['type']}")
        for name in schema.get("required", ()):
            needs.add((f"{where}.{name} is required", where)) if sent else offers.add(f"{where}.{name} is always there")
        for name, each in schema.get("properties", {}).items():
            walk(each, f"{where}.{name}", sent)
        for each in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
            walk(each, where, sent)
        for key in ("items", "additionalProperties"):
            if isinstance(schema.get(key), dict):
                walk(schema[key], f"{where}[]", sent)
        return None

    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            offers.add(route := f"{method.upper()} {path}")
            for each in operation["parameters"]:
                walk(each["schema"], f"{route} {each['name']}", sent=True)
                if each.get("required"):
                    needs.add((f"{route} {each['name']} is required", route))
            for part, body in {"request": operation.get("requestBody", {}), **operation["responses"]}.items():
                for media_type, content in body.get("content", {}).items():
                    walk(content.get("schema", {}), f"{route} {part} {media_type}", sent=part == "request")
    return offers, needs
