"""Passing on the mail that webhooks bring."""
