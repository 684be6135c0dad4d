"""Fills the weights folder beforehand: `python -m invarlab_features.fetch NAME...`."""

import argparse
import sys
from collections.abc import Sequence

from invarlab_core.errors import InputError
from invarlab_core.settings import Settings
from invarlab_features.zoo.families import taskonomy, torchvision_models
from invarlab_features.zoo.interface import ModelChoice
from invarlab_features.zoo.zoo import Zoo

SHORTHANDS = {"study": (*torchvision_models.SURVEYED, *taskonomy.SHA256)}


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        "python -m invarlab_features.fetch",
        description="Download and verify trained weights, into INVARLAB_WEIGHTS if that is set.",
    )
    parser.add_argument(
        "names",
        nargs="+",
        metavar="NAME",
        help="a model, NAME=WEIGHTS for named weights, or `study` for the 54 trained models "
        "of Conwell & Alvarez (2020)",
    )
    asked = parser.parse_args(arguments).names
    settings = Settings()
    zoo = Zoo(settings.weights, settings.weights_mirror, settings.offline, settings.max_model_bytes)
    failed = False
    for item in dict.fromkeys(name for given in asked for name in SHORTHANDS.get(given, [given])):
        name, _, weights = item.partition("=")
        try:
            print(f"{item}: {zoo.fetch(ModelChoice(name, weights))}", flush=True)
        except InputError as error:
            print(f"{item}: {error}", file=sys.stderr)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
