"""The names that programs rely on, and what counts as breaking one."""

import inspect

import typer.main

import tidings
from tidings.cli import app


def commands(command=None, name="tidings"):
    """Each command, and each of its flags after it."""
    command = command or typer.main.get_command(app)
    flags = [f"{name} {flag}" for each in command.params for flag in each.opts if flag.startswith("-")]
    below = getattr(command, "commands", {})
    return [name, *flags, *(found for word, each in below.items() for found in commands(each, f"{name} {word}"))]


def python_names():
    """Each function and method, and each of its parameters after it, with its place if it has one."""
    exported = {name: getattr(tidings, name) for name in tidings.__all__}
    methods = {
        f"{owner}.{name}": method
        for owner, each in exported.items()
        for name, method in inspect.getmembers(each, inspect.isfunction)
        if name == "__init__" or not name.startswith("_")
    }
    return [
        found
        for name, each in (exported | methods).items()
        for found in [name, *(_parameters(name, each) if inspect.isfunction(each) else ())]
    ]


def _parameters(name, function):
    for place, each in enumerate(inspect.signature(function).parameters.values()):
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
