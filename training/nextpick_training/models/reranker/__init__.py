"""Training the reranker: the statistics behind its features, its examples, and its network."""
