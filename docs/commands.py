"""Print docs/commands.md from each command's `--help`. `make docs` saves it."""

import click

from review_backtest.cli.app import COMMANDS, main


def help_of(command, name, parent=None):
    context = click.Context(command, parent, name, terminal_width=100, **command.context_settings)
    return context, f"```text\n{command.get_help(context)}\n```"


root, overview = help_of(main, "backtest")
parts = ["# Commands", "Generated from `--help` by `make docs`.", overview]
for group, commands in COMMANDS.items():
    parts.append(f"## {group}")
    for name in commands:
        parts += [f"### {name}", help_of(main.get_command(root, name), name, root)[1]]
print("\n\n".join(parts))
