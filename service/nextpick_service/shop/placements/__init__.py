"""Placements, the named spots of a shop, and the experiments that run on them."""
