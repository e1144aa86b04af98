"""The default model. Its formula is at the top of `nextpick.scorers.default`."""
