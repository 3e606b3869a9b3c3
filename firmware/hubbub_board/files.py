"""Files that the host sends during a session."""

import os


def save(path: str, content: bytes) -> None:
    if path.endswith(".mpy") and path[1:-3] + "py" in os.listdir("/"):
        os.remove(path[:-3] + "py")  # It would be imported in preference.
    with open(path, "wb") as file:
        file.write(content)
