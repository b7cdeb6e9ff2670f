"""Arithmetic on one tree: where its time went, and what it used."""
