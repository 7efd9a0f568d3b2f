"""The recording format, which is also what travels over ssh. It is described in docs/recording.md."""
