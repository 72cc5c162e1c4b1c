"""`python -m omnifer` is the `omnifer` command."""

import sys

from ._cli import main

sys.exit(main())
