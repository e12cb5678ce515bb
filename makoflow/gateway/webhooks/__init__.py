"""Signed webhooks, which follow the feed."""
