"""Read logs, fit models, evaluate them and export bundles."""
