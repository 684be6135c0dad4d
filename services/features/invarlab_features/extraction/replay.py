"""Playing a tape: each step for every batch in turn, pausing at the layers that were asked for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

from torch import Tensor

from invarlab_features.extraction.hooks import tensor_bytes
from invarlab_features.extraction.steps import Pause, Step, merged
from invarlab_features.extraction.tape import Tape, Value
from invarlab_features.zoo.interface import Layer

BATCHES_SHARING_WEIGHTS = 8


class TapeNetwork:
    def __init__(self, tape: Tape, steps: list[Step]) -> None:
        """`steps` has one step for each of the tape's operations."""
        self.batch_size = tape.image.shape[0]
        self.batches_per_task = BATCHES_SHARING_WEIGHTS if any(s.joint for s in steps) else 1
        weights = [tensor for step in steps for tensor in step.weights]
        self.n_bytes = tensor_bytes(weights) + sum(step.made_bytes for step in steps)
        self._image = tape.image
        # Not the tape itself, which holds the weights that rewritten steps have replaced.
        marks = tape.layers
        self._plan = lru_cache(4)(lambda layers: _plan(steps, marks, layers))

    def held_bytes(self, layers: Sequence[Layer]) -> int:
        held = most = self._image.n_bytes
        for step, finished in self._plan(tuple(layers)):
            held += sum(value.n_bytes for value in step.outputs)
            held -= sum(value.n_bytes for value in finished)
            most = max(most, held)
        return most // self.batch_size

    def run(
        self, batches: list[Tensor], layers: Sequence[Layer]
    ) -> Iterator[tuple[Layer, list[Tensor]]]:
        frames = [{self._image: batch.to(self._image.dtype)} for batch in batches]
        del batches
        for step, finished in self._plan(tuple(layers)):
            if isinstance(step, Pause):
                outputs = [frame[step.inputs[0]] for frame in frames]
                yield step.layer, outputs
                # Or the caller would keep a whole layer alive while the next is made.
                outputs.clear()
            elif step.joint:
                results = step.call([frame[step.inputs[0]] for frame in frames])
                for frame in frames:
                    frame[step.outputs[0]] = results.pop(0)
            for frame in frames:
                if isinstance(step, Step) and not step.joint:
                    _play(step, frame)
                for value in finished:
                    del frame[value]


def _play(step: Step, frame: dict[Value, Tensor]) -> None:
    result = step.call(*[frame[value] for value in step.inputs])
    frame.update(zip(step.outputs, [result] if isinstance(result, Tensor) else result, strict=True))


def _plan(
    steps: list[Step],
    marks: dict[Layer, tuple[int, Value]],
    layers: Sequence[Layer],
) -> list[tuple[Step | Pause, list[Value]]]:
    """The steps up to the deepest layer, each with the values that nothing reads after it."""
    pauses = defaultdict[int, list[Pause]](list)
    for layer in layers:
        position, value = marks[layer]
        pauses[position].append(Pause(layer, (value,)))
    ordered: list[Step | Pause] = []
    start = 0
    for position in sorted(pauses):
        ordered += [*steps[start:position], *pauses[position]]
        start = position
    ordered = merged(ordered)
    last_use = {value: step for step in ordered for value in (*step.outputs, *step.inputs)}
    finished = defaultdict[Step | Pause, list[Value]](list)
    for value, step in last_use.items():
        finished[step].append(value)
    return [(step, finished[step]) for step in ordered]
