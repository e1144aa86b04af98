"""How good a model's lists are on held-out events, beside the baselines."""
