"""`python -m jaxtec.main` is `jaxtec train`."""

import sys

from jaxtec.cli import main

if __name__ == "__main__":
    raise SystemExit(main(["train", *sys.argv[1:]]))
