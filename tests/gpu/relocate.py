"""Points the bundle's PostgreSQL at $PREFIX, in place of the environment that it was copied from.

conda compiles a long placeholder into each path, and pads the real prefix with NUL bytes.
"""

import os
import re
from pathlib import Path

PREFIX = Path(os.environ["PREFIX"])


def main():
    old_prefix = (PREFIX / "original-prefix").read_bytes().strip()

    def replace_prefix(match):
        path = match[1].replace(old_prefix, bytes(PREFIX))
        assert len(path) < len(match[0]), f"{PREFIX} is too long"
        return path.ljust(len(match[0]), b"\0")

    for name in ("postgres", "initdb", "pg_ctl"):
        program = PREFIX / "bin" / name
        pattern = b"(" + re.escape(old_prefix) + b"[^\0]*)\0+"
        program.write_bytes(re.sub(pattern, replace_prefix, program.read_bytes()))


if __name__ == "__main__":
    main()
