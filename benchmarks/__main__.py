"""`make bench ARGS="--meshes FOLDER [ROW ...]"`: each row against its baseline, in one run."""

import argparse
import os
from pathlib import Path


def main() -> None:
    # Imported here, because the baseline's worker processes import this module again.
    from benchmarks import feature_rows, science_rows, service_rows, zoo_rows
    from benchmarks.meshes import modelnet_folder
    from invarlab_core.settings import usable_cores

    rows = {
        "stimuli": science_rows.stimuli,
        "network": feature_rows.network,
        "selectivity": science_rows.selectivity,
        "study": science_rows.study,
        "probes": feature_rows.preferred_features,
        "all_layers": zoo_rows.all_layers,
        "one_layer": zoo_rows.one_layer,
        "flat_memory": zoo_rows.flat_memory,
        "import": science_rows.importing,
        "start": service_rows.start_up,
        "requests": service_rows.requests,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"of {', '.join(rows)}; by default all")
    parser.add_argument("--meshes", type=Path, help="an unpacked ModelNet10")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(rows):
        parser.error(f"unknown rows: {', '.join(unknown)}")
    os.environ.pop("INVARLAB_URL", None)
    with modelnet_folder(arguments.meshes) as folder:
        print(f"{f'On {usable_cores()} cores':42}{'invarlab':>10} {'baseline':>10}   ratio")
        for name in arguments.rows or rows:
            for row in rows[name](folder):
                print(row, flush=True)


if __name__ == "__main__":
    main()
