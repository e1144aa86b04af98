"""Events, items and histories, and the arrays and files that hold them."""
