"""This process's providers, once the plugin has built them."""

lazy from ._providers import Providers

providers: Providers | None = None
