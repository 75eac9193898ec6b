"""Seed the five memories. With no arguments: 15 large US stocks, monthly, over the last two years.

It takes the flags of `tradingagents memory build`.
"""

import sys

from cli.main import main

if __name__ == "__main__":
    main(["memory", "build", *sys.argv[1:]])
