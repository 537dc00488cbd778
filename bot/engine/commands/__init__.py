"""Commands in comments: who may give them, what they do, and running each once."""
