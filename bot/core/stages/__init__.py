"""Changes that were merged together: which stage may take one, and what each stage has proved."""
