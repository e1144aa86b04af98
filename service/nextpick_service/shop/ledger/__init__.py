"""What placements earn: from each user's clicks and orders to the totals that reports read.

events, lists -> the inbox -> `accountant` -> `accounts`, one for a user -> `sheets` of totals
"""
