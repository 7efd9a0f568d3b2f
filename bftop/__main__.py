import sys

from bftop.cli import main

sys.exit(main())
