"""The emulator: real node objects and their real bytes, on virtual time."""
