"""The implementation of `tune` and `select`: from a table and a target to tested models."""
