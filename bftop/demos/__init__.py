"""A demo pipeline, and made-up logs of each kind."""
