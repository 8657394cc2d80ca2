"""Stands in for PlaidML."""
