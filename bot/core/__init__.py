"""What the bot knows and decides. Standard library only: no I/O and no clock."""
