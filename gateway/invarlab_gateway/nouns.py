"""The routers of what users submit."""

from invarlab_gateway import collections, stimulus_sets, studies, uploads

ROUTERS = [uploads.router, collections.router, stimulus_sets.router, studies.router]
