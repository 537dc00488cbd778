"""What the engine needs from the outside world, as protocols that adapters fulfil."""
