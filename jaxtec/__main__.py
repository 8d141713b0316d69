"""`python -m jaxtec` is the `jaxtec` command."""

from jaxtec.cli import main

raise SystemExit(main())
