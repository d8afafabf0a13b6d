"""Optimisation under uncertainty: sections III-A and V-A."""
