"""Model bundles and ranking."""
