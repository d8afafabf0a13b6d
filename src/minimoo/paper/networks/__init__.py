"""Tuning neural networks: section V-B."""
