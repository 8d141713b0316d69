"""`jaxtec select-drivers`."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from jaxtec.cli.config_flags import overrides


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("maps", nargs="+", metavar="MAPS", help="files, folders, globs or cache:START..END")
    add("--drivers", required=True, nargs="+", action="extend", metavar="PATH", help="candidates")
    add("--out", required=True, metavar="DIR", help="the folder to write to")
    setting = partial(add, default=SUPPRESS)
    setting("--priorities", metavar="FILE", help="the table of step 3 (default: the one in DIR)")
    setting(
        "--target",
        metavar="NAME",
        help="what XGBoost explains in each magnetic zone for the next day: persistence-error "
        "(the default), persistence-rmse or tec",
    )
    setting("--cut", type=float, metavar="SHARE", help="of the cumulative gain (default: 0.85)")
    setting(
        "--redundancy", type=float, metavar="R", help="the correlation of copies (default: 0.8)"
    )
    setting("--seeds", type=int, metavar="N", help="how many the light model runs (default: 3)")
    setting("--steps", type=int, metavar="N", help="of each of its trainings (default: 150)")
    setting("--config", metavar="NAME", help="whose test split stays unseen (default: convlstm)")
    parser.epilog = "Change the split as in training, such as --config.data.test=START..END."
    parser.set_defaults(settings=[])


def run(arguments: Namespace) -> None:
    from jaxtec.workflows.select_drivers import LIST, PAGE, select_drivers

    options = {key: v for key, v in vars(arguments).items() if key not in ("command", "settings")}
    summary = select_drivers(**options, overrides=overrides(arguments.settings))
    source, out = " on SIMULATED data" * summary["simulated"], Path(arguments.out)
    print(f"Chosen{source}: {', '.join(summary['chosen']) or 'none; no candidate helped'}")
    print(f"Reasons: {out / PAGE}")
    print(f"Train with: --config.data.driver_names={out / LIST}")
