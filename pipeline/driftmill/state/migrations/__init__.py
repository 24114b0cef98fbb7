"""Brings stored parts up to date. A migration imports no stored class, so it holds however they change."""
