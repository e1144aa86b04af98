"""One module a command: an `Options` model, whose docstring is the help, and `run(options)`."""
