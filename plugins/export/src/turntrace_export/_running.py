"""This process's providers, once the plugin has built them."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._providers import Providers

providers: Providers | None = None
