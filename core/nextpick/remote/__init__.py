"""Data on other machines: URLs, and the drivers that copy what they name to local files."""
