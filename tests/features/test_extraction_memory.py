"""The cache of networks, turns, and going on after memory has run out."""

import gc
import weakref
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from invarlab_core.errors import InputError
from invarlab_features.extraction import extractor, running, runtimes
from invarlab_features.extraction.memory import LoadedNetworks
from invarlab_features.extraction.readouts import Reader
from invarlab_features.zoo.interface import PreprocessingOverrides
from tests.features.extracting import Subject, needs_cuda, pictures, relative_error

IMAGES = pictures(21)


def chain():
    return nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Conv2d(8, 4, 3))


def test_the_cache_keeps_what_was_used_last_within_its_bytes():
    cache, loads = LoadedNetworks(100), []

    def use(name, n_bytes):
        cache.get(name, lambda: loads.append(name) or SimpleNamespace(n_bytes=n_bytes))

    for name, n_bytes in ["a", 10], ["b", 10], ["a", 10], ["c", 90], ["a", 10], ["b", 10]:
        use(name, n_bytes)
    use("huge", 500), use("huge", 500), use("b", 10)
    assert loads == ["a", "b", "c", "b", "huge", "b"]


def test_no_stale_network_answers_and_a_dropped_one_is_freed():
    subject = Subject("squeezenet1_1", weights="random", settings={"loaded_model_bytes": 1})
    (first,) = subject.respond(IMAGES[:1], ["features.0"])
    network, choice = weakref.ref(subject.network()), subject.source.choice
    assert network().n_bytes > 4 * 1_200_000
    for change in (
        {"seed": 1},
        {"preprocessing": PreprocessingOverrides(40)},
        {"preprocessing": PreprocessingOverrides(32, mean=(0, 0, 0))},
    ):
        subject.source = subject.extractor.source(replace(choice, **change), None)
        assert not np.array_equal(subject.respond(IMAGES[:1], ["features.0"])[0], first)
    assert network() is None


def test_a_request_waits_for_its_turn_until_its_caller_leaves():
    subject = Subject(chain)
    readers = subject.readers(["2"])

    def started(source):
        stream = subject.extractor.responses(source, readers, lambda: IMAGES)
        next(stream)
        return stream

    streams = [started(subject.source) for _ in range(extractor.RUNNING_REQUESTS)]
    impatient = replace(subject.source, is_wanted=lambda: False)
    with pytest.raises(InputError, match="cancelled"):
        started(impatient)
    streams.pop().close()
    started(impatient)


@pytest.fixture
def short_of_memory(monkeypatch):
    """Batches of eight, of which the second fails, as does any that is too large from then on."""

    def arrange(fitting):
        sizes, read = [], Reader.__call__

        def read_or_fail(reader, output, *arguments):
            sizes.append(len(output))
            if len(sizes) > 1 and len(output) > fitting:
                torch.empty(1 << 60, dtype=torch.uint8)
            return read(reader, output, *arguments)

        monkeypatch.setattr(runtimes, "batch_size", lambda *_: 8)
        monkeypatch.setattr(Reader, "__call__", read_or_fail)
        return sizes

    return arrange


def test_responses_go_on_in_smaller_batches(short_of_memory):
    subject, sizes = Subject(chain, threads=1), short_of_memory(2)
    subject.assert_equals_hooks(IMAGES, ["2"])
    assert sorted(set(sizes)) == [2, 4, 8]


def test_products_go_on_in_smaller_batches(short_of_memory):
    subject, images = Subject(chain, threads=1), IMAGES[:7]
    short_of_memory(4)
    for products, expected in zip(
        subject.compare(images, "02"), subject.hooked(images, "02"), strict=True
    ):
        distances = 1 - np.corrcoef(expected.reshape(7, -1))
        np.testing.assert_allclose(products.correlation_distances(), distances, atol=1e-6)


def test_wide_read_outs_come_a_few_images_at_a_time(monkeypatch):
    monkeypatch.setattr(runtimes, "batch_size", lambda *_: 8)
    monkeypatch.setattr(running, "TASK_BYTES", 3 * 4 * 8 * 30 * 30)
    subject = Subject(chain)
    groups = subject.extractor.responses(subject.source, subject.readers(["0"]), lambda: IMAGES)
    assert [len(responses) for (responses,) in groups] == [3] * 7
    subject.assert_equals_hooks(IMAGES, ["0"])


def test_it_gives_up_when_one_image_does_not_fit(short_of_memory):
    short_of_memory(0)
    with pytest.raises(MemoryError, match="one image"):
        Subject(chain).respond(IMAGES, ["2"])


@needs_cuda
def test_a_gpu_that_is_really_short_of_memory(caplog):
    subject, images = Subject("vgg11", "cuda", 224, weights="random"), pictures(70, 224)
    gc.collect()
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved() + (1200 << 20)
    torch.cuda.set_per_process_memory_fraction(
        room / torch.cuda.get_device_properties().total_memory
    )
    try:
        (actual,) = subject.respond(images, ["classifier.6"])
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert "Memory ran out" in caplog.text
    assert relative_error(actual[-2:], *subject.hooked(images[-2:], ["classifier.6"])) < 1e-4
