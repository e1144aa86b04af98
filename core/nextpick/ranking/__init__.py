"""From a query to a finished list: kinds of list, business rules and reasons."""
