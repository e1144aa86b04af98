"""The store in one SQLite file, which the workers of one machine share."""
