"""The routers of what users submit."""

from invarlab_gateway import collections, models, recordings, stimulus_sets, studies, uploads

ROUTERS = [
    noun.router for noun in (uploads, collections, stimulus_sets, models, recordings, studies)
] + [studies.dry_runs]
