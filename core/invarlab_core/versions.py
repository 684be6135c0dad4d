"""Algorithm versions. Each is part of its stage's content keys: raise it when the output changes.

The feature engine reports its own, with the back end and device.
"""

COLLECTIONS = 2
STIMULI = 1
RECORDINGS = 2
# A job that made an input under other versions does not stand for a new one.
OF_INPUTS = (COLLECTIONS, STIMULI, RECORDINGS)
ANALYSIS = 2
POPULATIONS = 2
# Summaries, tests across networks, claims, figures and the report.
REPORT = 2
