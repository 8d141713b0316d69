"""`python -m jaxtec.main` is `jaxtec train`."""

import sys

from jaxtec.cli import program

if __name__ == "__main__":
    sys.argv.insert(1, "train")
    program()
