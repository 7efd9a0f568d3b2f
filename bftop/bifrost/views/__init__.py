"""The screens of Bifrost pipelines."""
