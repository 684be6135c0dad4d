"""The network libraries take seconds and most of a gigabyte, so each is loaded on first use."""

import gc
from functools import cache
from importlib import import_module
from threading import RLock
from types import ModuleType

# Two threads that import torchvision and timm at once can get a half-made module.
_IMPORTING = RLock()
# A full collection would spend 0.2 s on their objects, which never die. These two come before any
# network is built, so no network is frozen with them.
_FROZEN = ("torch", "torch._dynamo")


@cache
def imported(module: str) -> ModuleType:
    with _IMPORTING:
        gc.disable()
        try:
            return import_module(module)
        finally:
            if module in _FROZEN:
                gc.freeze()
            gc.enable()
