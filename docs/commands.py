"""Print docs/commands.md from each command's `--help`. `make docs` saves it."""

from collections import Counter
from copy import copy

import click

from review_backtest.cli.app import COMMANDS, main

OFTEN = 4  # an option that this many commands have is described once


def context_of(command, name, parent=None):
    return click.Context(command, parent, name, terminal_width=100, **command.context_settings)


def fenced(text):
    return f"```text\n{text.rstrip()}\n```"


root = context_of(main, "backtest")
commands = {name: main.get_command(root, name) for group in COMMANDS.values() for name in group}
counts = Counter(p.get_help_record(root) for command in commands.values() for p in command.params)
shared = [record for record, count in counts.items() if record and count >= OFTEN]


def section(name):
    command = copy(commands[name])
    common = [p for p in command.params if p.get_help_record(root) in shared]
    command.params = [p for p in command.params if p not in common]
    command.add_help_option = False
    parts = [f"### {name}", fenced(command.get_help(context_of(command, name, root)))]
    flags = ", ".join(f"`{max(option.opts, key=len)}`" for option in common)
    return [*parts, f"Also {flags}."] if flags else parts


options = root.make_formatter()
options.write_dl(shared)
parts = ["# Commands", "Generated from `--help` by `make docs`.", fenced(main.get_help(root))]
parts += ["## Shared options", fenced(options.getvalue())]
for group, names in COMMANDS.items():
    parts += [f"## {group}", *(part for name in names for part in section(name))]
print("\n\n".join(parts))
