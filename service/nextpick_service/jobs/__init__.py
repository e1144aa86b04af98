"""Work on the store outside the service: archiving, and offline lists."""
