"""Images in, responses out. Importable without the web, queue and database packages."""

from invarlab_features.engine.engine import Engine
from invarlab_features.engine.interface import Layer, Model, Readout, Runtime

__all__ = ["Engine", "Layer", "Model", "Readout", "Runtime"]
