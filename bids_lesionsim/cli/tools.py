"""`lesionsim`: the tools around a study.

Each is a module with `add_arguments(parser)`, `run(args)`, and `work_dir(args)`: the place for
compiled code when the user has no home.
"""

from collections.abc import Sequence
from importlib import import_module

from bids_lesionsim.cli import environment
from bids_lesionsim.cli.shell import Parser, exit_code

COMMANDS = (
    "demo",
    "segment",
    "fill",
    "change",
    "doctor",
    "fetch",
    "export",
    "submit",
    "select",
    "benchmark",
)


def build_parser() -> Parser:
    parser = Parser(prog="lesionsim", description="Tools around a lesion study.")
    parser.add_version()
    commands = parser.add_subparsers(required=True, metavar="COMMAND", parser_class=Parser)
    for name in COMMANDS:
        module = import_module(f"bids_lesionsim.cli.{name}")
        summary = str(module.__doc__).splitlines()[0]
        command = commands.add_parser(name, help=summary, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(tool=module)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse(argv)

    def run() -> int:
        environment.prepare(args.tool.work_dir(args))
        return args.tool.run(args)

    return exit_code(run)
