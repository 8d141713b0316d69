import argparse
import logging

from jaxtec.cli.config_flags import add_config_flags, config_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_flags(parser)
    parser.add_argument(
        "--workdir",
        metavar="DIR",
        help="where the run is kept and resumed (default: under runs/, by settings and data)",
    )
    hosts = parser.add_argument_group("many hosts")
    hosts.add_argument(
        "--distributed", action="store_true", help="join the other tasks of a Slurm or MPI job"
    )
    hosts.add_argument("--coordinator", metavar="HOST:PORT", help="elsewhere: host 0's address")
    hosts.add_argument("--hosts", type=int, metavar="N", help="the number of processes")
    hosts.add_argument("--host-index", type=int, metavar="I", help="this one's number, from 0")


def run(arguments: argparse.Namespace) -> None:
    from jaxtec import sharding

    place = arguments.coordinator, arguments.hosts, arguments.host_index
    if arguments.distributed or any(value is not None for value in place):
        sharding.join_hosts(*place)
        if not sharding.is_main_host():
            logging.getLogger("jaxtec").setLevel(logging.ERROR)
    config = config_from(arguments)

    from jaxtec.workflows.train import train

    train(config, arguments.workdir)
