"""Arvados crunchstat logs."""
