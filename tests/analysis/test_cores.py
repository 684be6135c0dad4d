import threading

import pytest

from invarlab_analysis.stats.cores import Cores


def test_pieces_run_together_and_come_back_in_order():
    both = threading.Barrier(2)

    def work(piece):
        both.wait(60)
        return -piece

    assert list(Cores(2).map(work, range(6))) == [0, -1, -2, -3, -4, -5]


def test_only_a_few_pieces_are_read_ahead():
    pieces = iter(range(100))
    assert next(Cores(2).map(abs, pieces)) == 0
    assert next(pieces) == 3


def test_pieces_too_large_to_hold_twice_stay_on_one_thread():
    threads = Cores(8).map(lambda _: threading.get_ident(), range(4), bytes_each=2 << 30)
    assert set(threads) == {threading.get_ident()}


@pytest.mark.parametrize("count", [1, 2])
def test_no_piece_begins_after_a_cancellation(count):
    begun, asked = [], iter(range(3))

    def keep_going():
        if next(asked, None) is None:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        list(Cores(count, keep_going).map(begun.append, range(100)))
    assert sorted(begun) == [0, 1, 2]
