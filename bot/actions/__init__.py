"""Running in GitHub Actions: the workflows, the action's inputs and identities, and its reports."""
