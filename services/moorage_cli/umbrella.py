"""A command that takes the options of other commands, to hand them down as `MOORAGE_*` variables.

Variables rather than flags: each child picks out its own, and passwords stay off command lines.
"""

import copy
from collections.abc import Iterable

import click

from moorage_cli.main import load_command

_GIVEN = "moorage.given"


class Umbrella(click.Command):
    def adopt_options(self, commands: Iterable[str]) -> None:
        for name in commands:
            for parameter in load_command(name).params:
                variable = parameter.envvar
                if isinstance(variable, str) and all(known.envvar != variable for known in self.params):
                    adopted = copy.copy(parameter)
                    adopted.name, adopted.expose_value, adopted.required = variable.lower(), False, False
                    self.params.append(adopted)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        texts, _, _ = self.make_parser(ctx).parse_args(list(args))
        ctx.meta[_GIVEN] = {
            parameter.envvar: (parameter.type.envvar_list_splitter or " ").join(text)
            if parameter.multiple
            else str(text)
            for parameter in self.params
            if parameter.envvar and (text := texts.get(parameter.name or "")) is not None
        }
        return super().parse_args(ctx, args)


def given_variables() -> dict[str, str]:
    """The options on the running command's command line, as variables."""
    return dict(click.get_current_context().meta[_GIVEN])
