"""The parts of scripts/check-sql."""

import argparse
import sys

import memory
import nexmark
import random_runs


def main() -> bool:
    parser = argparse.ArgumentParser(prog="scripts/check-sql")
    parts = parser.add_subparsers(required=True)
    for name, module in {"nexmark": nexmark, "random": random_runs, "memory": memory}.items():
        part = parts.add_parser(
            name, description=module.__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
        )
        module.add_options(part)
        part.set_defaults(check=module.check)
    options = parser.parse_args()
    return bool(options.check(options))


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
