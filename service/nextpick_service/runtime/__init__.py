"""What a worker keeps running: the served model, and the batchers of store and ranking calls."""
