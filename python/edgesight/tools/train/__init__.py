"""Training recipes. They need the `[train]` extra, and nothing else imports them eagerly."""
