import pandas as pd

from invarlab_analysis.sweeps.sections import training_section


def told(*verdicts):
    rows = [
        {"about": f"layer {layer}", "checkpoint": checkpoint, "holds": holds}
        for layer, each in enumerate(verdicts)
        for checkpoint, holds in zip([1, 5, 9], each, strict=True)
    ]
    shared = {"setting": "", "claim": "has units", "measure": "Units", "value": 3, "layer": None}
    return training_section("net", [], pd.DataFrame(rows).assign(**shared), "")


def test_a_conclusion_begins_where_it_keeps_holding():
    assert told([True, False, True]).finding == (
        "“layer 0 has units” held from checkpoint 9 on (at the last: units 3.00)."
    )


def test_many_conclusions_are_counted_and_listed_apart():
    section = told(*[[True, True, False]] * 2, *[[False, True, True]] * 30, [True] * 3)
    assert section.finding == (
        "Of 33 conclusions about net, 1 held at every checkpoint, 30 held from checkpoint 5 on "
        "and 2 did not hold at the last checkpoint."
    )
    assert len(section.grid.rows) == 33
