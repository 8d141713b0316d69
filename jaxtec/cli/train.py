import argparse

from jaxtec.cli.config_flags import add_config_flags, config_from
from jaxtec.cli.hosts import add_host_flags, join_hosts


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_flags(parser)
    parser.add_argument(
        "--workdir",
        metavar="DIR",
        help="where the run is kept and resumed (default: under runs/, by settings and data)",
    )
    add_host_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    join_hosts(arguments)
    config = config_from(arguments)

    from jaxtec.workflows.train import train

    train(config, arguments.workdir)
