"""The OpenAPI document, from the same types that the routes parse and return."""

import re
from collections.abc import Sequence
from importlib.metadata import version
from types import NoneType
from typing import Any

import msgspec
from starlette.responses import Response

from tidings.api.http.access import USER
from tidings.api.http.routing import Endpoint
from tidings.model.problems import ProblemDocument

Json = dict[str, Any]

_REFERENCE = "#/components/schemas/{name}"


def one_of(*shapes: type) -> msgspec.Meta:
    """Describes a choice of structs without a tag, which msgspec can write but not spell as a type."""
    _, components = msgspec.json.schema_components(shapes, ref_template=_REFERENCE)
    return msgspec.Meta(extra_json_schema={"anyOf": [components[shape.__name__] for shape in shapes]})


def describe_api(endpoints: Sequence[Endpoint]) -> Json:
    shapes = list(dict.fromkeys([ProblemDocument, *(shape for each in endpoints for shape in _shapes(each))]))
    references, components = msgspec.json.schema_components(
        shapes, ref_template=_REFERENCE, schema_hook=lambda _: {"type": "string"}
    )
    schemas = dict(zip(shapes, references, strict=True))
    paths: Json = {}
    for endpoint in endpoints:
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = _operation(endpoint, schemas)
    bearer = {"type": "http", "scheme": "bearer"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Tidings", "version": version("tidings")},
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"key": bearer, "user": bearer}},
    }


def _shapes(endpoint: Endpoint) -> list[Any]:
    whole = [shape for shape in (_body(endpoint), _reply(endpoint)) if shape]
    return whole + [field.type for field in _query(endpoint)]


def _body(endpoint: Endpoint) -> Any:
    return endpoint.batch_of or endpoint.hints.get("body")


def _reply(endpoint: Endpoint) -> Any:
    shape = endpoint.hints["return"]
    return None if shape is NoneType or (isinstance(shape, type) and issubclass(shape, Response)) else shape


def _query(endpoint: Endpoint) -> Sequence[msgspec.structs.FieldInfo]:
    return msgspec.structs.fields(endpoint.hints["query"]) if "query" in endpoint.hints else ()


def _operation(endpoint: Endpoint, schemas: dict[Any, Json]) -> Json:
    def content(shape: object, media_type: str = "application/json") -> Json:
        return {"content": {media_type: {"schema": schemas[shape]}}} if shape else {}

    status = 204 if endpoint.hints["return"] is NoneType else endpoint.status
    security = {"user": []} if endpoint.access == USER else {"key": sorted(endpoint.access)}
    operation: Json = {
        "operationId": endpoint.handler.__name__,
        "tags": [endpoint.tag],
        "summary": endpoint.handler.__doc__,
        "security": [security] if endpoint.access else [],
        "parameters": _parameters(endpoint, schemas),
        "responses": {
            str(status): {"description": "Done.", **content(_reply(endpoint))},
            "default": {"description": "A problem.", **content(ProblemDocument, "application/problem+json")},
        },
    }
    body = {"requestBody": {"required": True, **content(_body(endpoint))}} if _body(endpoint) else {}
    responses = operation["responses"] | endpoint.openapi.get("responses", {})
    return operation | body | dict(endpoint.openapi) | {"responses": responses}


def _parameters(endpoint: Endpoint, schemas: dict[Any, Json]) -> list[Json]:
    text = {"type": "string"}
    return [
        *(
            {"in": "path", "name": name, "required": True, "schema": text}
            for name in re.findall(r"{(\w+)}", endpoint.path)
        ),
        *({"in": "query", "name": each.name, "schema": _not_null(schemas[each.type])} for each in _query(endpoint)),
        *({"in": "header", "name": name, "description": why, "schema": text} for name, why in endpoint.headers.items()),
    ]


def _not_null(schema: Json) -> Json:
    """A query cannot spell null; it leaves the parameter out."""
    return next((option for option in schema.get("anyOf", ()) if option != {"type": "null"}), schema)
