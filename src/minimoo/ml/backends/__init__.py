"""Optimisations that depend on other libraries' private attributes. No other package uses those.

An optimisation applies only if the model's parameters are on an allow-list and `verification` has
reproduced a plain `fit` with it. Callers fall back to a plain `fit` if it raises.
"""
