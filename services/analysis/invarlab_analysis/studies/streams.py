"""Putting the feature service's chunks together again, and checking whose they are."""

from collections.abc import Callable, Iterator
from math import prod

import numpy as np

from invarlab_analysis.stats.arrays import Floats, Responses
from invarlab_proto.features.v1 import features_pb2


def response_arrays(
    stream: Iterator[features_pb2.Responses], ids: list[str], n_readouts: int
) -> Iterator[tuple[int, int, Responses]]:
    """Each array's read-out, its first image's place among `ids`, and its values."""
    done = [0] * n_readouts
    for first in stream:
        start, shape = done[first.readout], (len(first.ids), first.n_units)
        if list(first.ids) != ids[start : start + len(first.ids)]:
            raise ValueError(f"The response to {first.ids[0]} is out of place")
        data = bytearray(first.chunk)
        while len(data) < 4 * prod(shape):
            data += next(stream).chunk
        done[first.readout] += len(first.ids)
        yield first.readout, start, np.frombuffer(data, "<f4").reshape(shape)
    if min(done) < len(ids):
        raise ValueError(f"Responses came for {min(done)} of {len(ids)} images")


def product_matrices(
    stream: Iterator[features_pb2.Products],
    ids: list[str],
    n_readouts: int,
    advance: Callable[[float], None],
) -> Iterator[tuple[Floats, float]]:
    """Each read-out's matrix and magnitude, in order."""
    side, done, data, magnitude = len(ids) + 2, 0, bytearray(), 0.0
    for message in stream:
        if message.progress:
            advance(message.progress)
        if message.chunk and not data:
            if message.readout != done or (not done and list(message.ids) != ids):
                raise ValueError("The inner products are not those of these images")
            magnitude = message.magnitude
        data += message.chunk
        if len(data) == 8 * side**2:
            yield np.frombuffer(data, "<f8").reshape(side, side), magnitude
            done, data = done + 1, bytearray()
    if done < n_readouts:
        raise ValueError(f"Inner products came for {done} of {n_readouts} layers")
