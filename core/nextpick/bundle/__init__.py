"""Trained models on disk: the bundle format, and the folder of published versions."""
