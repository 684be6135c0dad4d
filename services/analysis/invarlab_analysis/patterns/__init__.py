"""Pattern invariance: does a whole response pattern keep an identity when its level changes?"""

from invarlab_analysis.patterns.baselines import baselines
from invarlab_analysis.patterns.network import network
from invarlab_analysis.patterns.report import report
from invarlab_analysis.populations.method import Method
from invarlab_core.specs.pattern_study import PatternStudySpec

METHOD: Method[PatternStudySpec] = Method(
    title="Pattern invariance",
    credit="Methods after Conwell & Alvarez (2020), Deep Orientation.",
    baselines=baselines,
    network=network,
    report=report,
)
