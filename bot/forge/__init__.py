"""Pull requests, comments and issues on GitHub, GitHub Enterprise and Gitea."""
