"""NPE and the NCF family, as their papers define them."""
