"""How much input is accepted: far more than real use needs, and little enough to refuse quickly."""

MIB = 1024 * 1024

MAX_FILE_BYTES = 2 * MIB
MAX_FOLDER_BYTES = 100 * MIB
MAX_DEPTH = 32
MAX_ALIASED_VALUES = 200_000
"""What aliases and merge keys may add to one file."""
MAX_POOLS = 50_000
MAX_COUNT = 1_000_000
MAX_FAULTS_SHOWN = 20
"""For one document."""
MAX_DELAY = 86_400
"""Seconds."""
MAX_IMAGE_AGE = 365 * 86400.0
MAX_GATES = 20
MAX_ALARM_NAME = 255
MAX_QUERY = 4_000
"""Characters."""
MAX_STAGES = 50
MAX_SOAK = 30 * 86400.0
MAX_IGNORED_KEYS = 100
