"""Pool, policy and settings files: loading with file and line, and byte-exact edits."""
