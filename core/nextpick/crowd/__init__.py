"""Crowd counts: what all users have picked lately, and what they picked next or with it."""
