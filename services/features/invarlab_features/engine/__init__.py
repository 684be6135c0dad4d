"""Images in, responses out. Importable without the web, queue and database packages."""

from invarlab_features.engine.engine import Engine
from invarlab_features.engine.interface import Convolution, Layer, Model, Readout, Refined, Runtime
from invarlab_features.engine.probes import Probes

__all__ = ["Convolution", "Engine", "Layer", "Model", "Probes", "Readout", "Refined", "Runtime"]
