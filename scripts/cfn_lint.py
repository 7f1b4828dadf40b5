"""Runs cfn-lint on templates and fails only for errors. conda-forge's own launcher for it is broken."""

import sys

from cfnlint.runner import main

if __name__ == "__main__":
    sys.argv[1:1] = ["--non-zero-exit-code", "error"]
    main()
