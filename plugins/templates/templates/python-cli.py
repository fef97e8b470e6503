#!/usr/bin/env python3
"""Greets each name that it is given."""

import argparse
import sys


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["world"], help="whom to greet")
    parser.add_argument("--shout", action="store_true", help="use capitals")
    args = parser.parse_args()
    for name in args.names:
        greeting = f"Hello, {name}!"
        print(greeting.upper() if args.shout else greeting)
    return 0


if __name__ == "__main__":
    sys.exit(main())
