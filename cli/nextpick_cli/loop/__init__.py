"""What `nextpick run` does beside serving: it starts the other commands when they are due."""
