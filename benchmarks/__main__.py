"""`make bench ARGS="--meshes FOLDER [ROW ...]"`: each row against its baseline, in one run."""

import argparse
import os
import pkgutil
import sys
import traceback
from pathlib import Path

# By name, because a baseline's worker processes import this module again.
ROWS = {
    "stimuli": "science_rows:stimuli",
    "network": "feature_rows:network",
    "selectivity": "science_rows:selectivity",
    "study": "science_rows:study",
    "probes": "feature_rows:preferred_features",
    "all_layers": "zoo_rows:all_layers",
    "one_layer": "zoo_rows:one_layer",
    "transformer": "zoo_rows:transformer",
    "survey": "zoo_rows:survey",
    "flat_memory": "zoo_rows:flat_memory",
    "import": "science_rows:importing",
    "large_meshes": "file_rows:large_meshes",
    "images": "file_rows:images",
    "image_export": "file_rows:export",
    "rsa": "population_rows:rsa",
    "patterns": "population_rows:pattern_invariance",
    "recording": "population_rows:recording_import",
    "start": "service_rows:start_up",
    "requests": "service_rows:requests",
    "table_export": "service_rows:export",
    "scheduler": "service_rows:scheduler",
    "account": "account:account",
    "unit_sizes": "sizes:units",
    "unit_tenfold": "sizes:units_tenfold",
    "pattern_sizes": "sizes:patterns",
    "rsa_sizes": "sizes:rsa",
    "feature_sizes": "sizes:features",
    "network_scaling": "scaling:networks",
    "survey_scaling": "scaling:survey",
}
_ON_BOTH = ("network", "probes", "all_layers", "one_layer", "transformer", "survey", "study")
GPU_ROWS = {
    "agreement": "devices:agreement",
    **{name: ROWS[name] for name in _ON_BOTH},
    "one_layer_tenfold": "zoo_rows:one_layer_tenfold",
}


def main() -> int:
    from benchmarks.harness import HEADER
    from benchmarks.meshes import modelnet_folder
    from invarlab_core.settings import usable_cores

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"of {', '.join(ROWS)}; by default all")
    parser.add_argument("--meshes", type=Path, help="an unpacked ModelNet10")
    parser.add_argument("--gpu", action="store_true", help=f"only {', '.join(GPU_ROWS)}, on CUDA")
    arguments = parser.parse_args()
    rows = GPU_ROWS if arguments.gpu else ROWS
    if unknown := set(arguments.rows) - set(rows):
        parser.error(f"unknown rows: {', '.join(unknown)}")
    os.environ.pop("INVARLAB_URL", None)
    if arguments.gpu:
        os.environ["INVARLAB_DEVICE"] = "cuda"
    failed = []
    with modelnet_folder(arguments.meshes) as folder:
        print(f"On {usable_cores()} cores\n{HEADER}")
        for name in arguments.rows or rows:
            try:
                for row in pkgutil.resolve_name(f"benchmarks.{rows[name]}")(folder):
                    print(row, flush=True)
            except Exception:
                traceback.print_exc()
                failed.append(name)
    if failed:
        print(f"These rows failed: {', '.join(failed)}", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
