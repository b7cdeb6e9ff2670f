"""The installed dialects, and which of them a record belongs to."""

import functools
from collections.abc import Iterable
from fnmatch import fnmatchcase

from turntrace_export.otlp import Resource, Scope

from turntrace_analysis.dialect import Dialect
from turntrace_analysis.extensions import load_extensions


@functools.cache
def installed() -> tuple[Dialect, ...]:
    """In the order in which they are asked: by priority, then producers before conventions."""
    found = load_extensions("turntrace.dialects", Dialect)
    return tuple(sorted(found, key=lambda dialect: (-dialect.priority, dialect.is_convention, dialect.name)))


def source_of(resource: Resource | None, scope: Scope | None) -> tuple[str, str]:
    """The name of the service and that of the scope."""
    service = ""
    for attribute in (resource and resource.attributes) or ():
        if attribute.key == "service.name" and attribute.value:
            service = attribute.value.string_value or ""
    return service, (scope and scope.name) or ""


@functools.lru_cache(maxsize=4096)
def producer_of(service: str, scope: str, name: str) -> Dialect | None:
    for dialect in installed():
        if _matches(scope, dialect.scopes) or _matches(service, dialect.services) or _matches(name, dialect.span_names):
            return dialect
    return None


@functools.lru_cache(maxsize=4096)
def type_by_name(dialect: Dialect, span_name: str) -> str | None:
    return next((type for pattern, type in dialect.types.items() if fnmatchcase(span_name, pattern)), None)


def _matches(text: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(text, pattern) for pattern in patterns)
