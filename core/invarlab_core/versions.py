"""Algorithm versions. Each is part of its stage's content keys: raise it when the output changes.

The feature engine reports its own, with the back end and device.
"""

COLLECTIONS = 1
STIMULI = 1
ANALYSIS = 1
# Summaries, tests across networks, claims, figures and the report.
REPORT = 1
