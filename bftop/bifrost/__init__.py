"""Bifrost pipelines: live, recorded or on other hosts."""
