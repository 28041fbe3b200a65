"""`tinsmith ai8xize`, which takes the command lines of the vendor's ai8xize.py."""

import textwrap
from argparse import Namespace
from typing import TYPE_CHECKING

import typer

from tinsmith.cli.ai8xize import flags
from tinsmith.cli.session import perform, print_errors, print_json
from tinsmith.cli.tables import say, table
from tinsmith.errors import TinsmithError

if TYPE_CHECKING:
    from tinsmith.commands.ai8xize.request import ProjectResult

_USAGE_STATUS = 2


def main(arguments: list[str]) -> int:
    try:
        given = flags.parse(arguments)
    except SystemExit:
        return 0
    except TinsmithError as error:
        (print_json if "--json" in arguments else print_errors)(error.errors)
        return _USAGE_STATUS

    def generate() -> "ProjectResult":
        from tinsmith.cli.ai8xize.translation import request_from
        from tinsmith.commands.ai8xize import ai8xize

        return ai8xize(request_from(given, arguments))

    try:
        perform(generate, lambda result: _show(result, given), given.json)
    except typer.Exit as ending:
        return ending.exit_code
    return 0


def _show(result: "ProjectResult", given: Namespace) -> None:
    say(f"Wrote a project for the {result.target.upper()} into {result.directory}")
    say(f"  {', '.join(result.files)}")
    if given.display_checkpoint and result.weights:
        say()
        table(result.weights[1:], result.weights[0])
    if given.verbose:
        say()
        table(result.layers[1:], result.layers[0])
        for title, picture in result.maps.items():
            say(f"\n  {title}\n{textwrap.indent(picture.rstrip(), '    ')}")
    say()
    for note in result.notes:
        say(f"Note: {note}")
    say(result.conclusion)
