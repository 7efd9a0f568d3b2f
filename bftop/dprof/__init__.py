"""Profiles written by Devel::DProf for Perl."""
