"""``python -m constructs_lib.cli`` is the same as ``pcluster-cdk``."""

import sys

from constructs_lib.cli.main import main

sys.exit(main())
