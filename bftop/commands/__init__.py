"""Joins a source to an output, as the flags ask."""
