"""The long-running service: a schedule, a webhook, health checks and metrics."""
