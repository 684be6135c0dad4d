"""Representational similarity analysis: `kind: rsa`."""

from invarlab_analysis.populations.method import Method
from invarlab_analysis.rsa.baselines import baselines
from invarlab_analysis.rsa.network import network
from invarlab_analysis.rsa.report import report
from invarlab_core.specs.rsa_study import RsaStudySpec

METHOD: Method[RsaStudySpec] = Method(
    title="Representational similarity",
    credit="Methods after Kriegeskorte, Mur & Bandettini (2008), Nili et al. (2014) and "
    "Schütt et al. (2023).",
    baselines=baselines,
    network=network,
    report=report,
)
