"""The flags that spread a command over many hosts."""

import argparse
import logging


def add_host_flags(parser: argparse.ArgumentParser) -> None:
    hosts = parser.add_argument_group("many hosts")
    hosts.add_argument(
        "--distributed", action="store_true", help="join the other tasks of a Slurm or MPI job"
    )
    hosts.add_argument("--coordinator", metavar="HOST:PORT", help="elsewhere: host 0's address")
    hosts.add_argument("--hosts", type=int, metavar="N", help="the number of processes")
    hosts.add_argument("--host-index", type=int, metavar="I", help="this one's number, from 0")


def join_hosts(arguments: argparse.Namespace) -> bool:
    """Takes those flags out of `arguments`, and returns whether this host is the one that talks."""
    from jaxtec import sharding

    flags = vars(arguments)
    place = [flags.pop(name) for name in ("coordinator", "hosts", "host_index")]
    if flags.pop("distributed") or any(value is not None for value in place):
        sharding.join_hosts(*place)
    sharding.configure()  # asking which host this is starts JAX, and fixes its devices
    if not sharding.is_main_host():
        logging.getLogger("jaxtec").setLevel(logging.ERROR)
    return sharding.is_main_host()
