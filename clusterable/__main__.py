"""`python -m clusterable`."""

import sys

from clusterable.cli import main

if __name__ == "__main__":
    sys.exit(main())
