"""Attaching to a library once the app has imported it, and never letting that reach the app."""

import functools
from collections.abc import Callable, Iterable
from typing import Any
lazy from importlib import metadata

import turntrace
lazy from packaging.specifiers import SpecifierSet

from ._imports import importing_eagerly, when_imported
lazy from .patching import AnyPatch, OnImport


class Adapter:
    """One library's adapter. `module` is the import that it waits for, and `versions` those that it was tested with."""

    def __init__(self, name: str, *, module: str, distribution: str, versions: str) -> None:
        self.name, self.module, self.distribution, self.versions = name, module, distribution, versions
        self._config: turntrace.Config | None = None
        self._installed = False

    @property
    def on(self) -> bool:
        """Patches stay once applied, so each wrapper asks this first. A later `configure()` may switch us off."""
        return self._installed and self._config is not None and self._config.in_force

    @property
    def config(self) -> turntrace.Config:
        """The latest configuration that had this adapter on."""
        assert self._config, "the adapter has not been configured"
        return self._config

    def configure(self, config: turntrace.Config, patches: Callable[[], Iterable[AnyPatch]]) -> None:
        """Call this from `turntrace_configure`. `patches` is called once, when the library has been imported."""
        first, self._config = self._config is None, config
        if first:
            when_imported(self.module, lambda module: self._attach(patches))

    def guarded[**P, T](self, function: Callable[P, T]) -> Callable[P, T | None]:
        """For the adapter's own bookkeeping: a failure is reported once, and gives None."""

        @functools.wraps(function)
        def wrapper(*args: P.args, **kwargs: P.kwargs) -> T | None:
            try:
                return function(*args, **kwargs)
            except Exception as error:
                self.failed(error, function.__name__)
                return None

        return wrapper

    def failed(self, error: Exception, where: str) -> None:
        """What `guarded` does with a failure, for code that runs too often to be wrapped."""
        turntrace.report_failure(f"the {self.name} adapter, in {where},", error)

    def _attach(self, patches: Callable[[], Iterable[AnyPatch]]) -> None:
        try:
            version = metadata.version(self.distribution)
        except metadata.PackageNotFoundError:
            return  # the app's own module of the same name
        try:
            if not SpecifierSet(self.versions).contains(version, prereleases=True):
                raise LookupError(f"it needs {self.versions}")
            with importing_eagerly(patches.__module__):
                declared = list(patches())
            self._apply(declared)
            self._installed = True
        except Exception as error:
            self._misfit(f"{self.distribution} {version}", error)

    def _apply(self, declared: Iterable[AnyPatch]) -> None:
        patches = list(declared)
        for patch in patches:
            if not isinstance(patch, OnImport):
                patch.check()
        for patch in patches:
            if isinstance(patch, OnImport):
                when_imported(patch.module, functools.partial(self._apply_later, patch.patches))
            else:
                patch.apply()

    def _apply_later(self, patches: Callable[[Any], Iterable[AnyPatch]], module: Any) -> None:
        try:
            self._apply(patches(module))
        except Exception as error:
            self._misfit(module.__name__, error)

    def _misfit(self, what: str, error: Exception) -> None:
        turntrace.reraise_interruption(error)
        problem = f"turntrace: the {self.name} adapter does not fit {what} ({error}), which runs untraced"
        turntrace.warn_once(("adapter", self.name, what), problem)
