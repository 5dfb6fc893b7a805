import sys

from terminal_client.cli import main

sys.exit(main())
