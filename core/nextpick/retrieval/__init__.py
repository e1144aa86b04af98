"""Finding the best-scoring eligible items, by an exact scan or an index."""
