import sys

from fastmetrics.cli.main import main

sys.exit(main())
