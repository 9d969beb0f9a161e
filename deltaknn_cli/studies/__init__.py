"""Folds, metrics, the evaluation loop and the ablations that run on it."""
