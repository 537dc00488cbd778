"""Notifications, through Apprise."""
