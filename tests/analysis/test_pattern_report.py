"""The survey, and what the report says and draws."""

import re

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import stats

from invarlab_analysis.populations.method import NetworkName
from tests.analysis.pattern_studies import NET, Study, crossing, network_study, planted, simulated


def texts(plot):
    figure = Figure()
    plot.drawing.draw(figure)
    return " ".join(text.get_text() for text in figure.findobj(Text))


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(0)
    networks = {}
    for model, final in {"a/b": 0.6, "a:b": 0.7, "$c$": 0.9}.items():
        rising = [planted(rng, each) for each in (0, 0, 0.5, 0.5, final)]
        networks[NetworkName(model, "imagenet", None, "imagenet", "vgg")] = rising
    for model, seed in [("a/b", 0), ("a/b", 1), ("a:b", 0)]:
        flat = [planted(rng, 0.02) for _ in range(5)]
        networks[NetworkName(model, "random", seed, "random", "vgg")] = flat
    study = Study([simulated(subjects=2)], crossing(), planted(rng, 0.2), networks)
    return study, study.report()


def test_the_survey_counts_each_model_once(survey):
    study, sections = survey
    finals = study.table("onset", training="imagenet")["final_invariance"]
    trained = study.row("survey", training="imagenet", family=None, measure="final_invariance")
    assert trained["mean"] == pytest.approx(np.mean([0.6, 0.7, 0.9]), abs=0.02)
    interval = stats.ttest_1samp(finals, 0).confidence_interval()
    assert (trained["mean_low"], trained["mean_high"]) == pytest.approx(interval)
    never = study.row("survey", training="random", family="vgg", measure="crossover_never")
    assert (never["n_models"], never["mean"], never["simulated"]) == (2, 1, True)
    assert study.row("training_effect")["gain"] == pytest.approx(0.63, abs=0.03)
    assert "of 3 random networks, 3 never" in sections["Invariance by layer"].finding
    assert "in 2 of 2 architectures" in sections["Survey"].finding


def test_plots_have_distinct_safe_names(survey):
    names = [plot.name for section in survey[1].values() for plot in section.plots]
    assert len(set(names)) == len(names) > 10
    assert all(re.fullmatch("[a-z0-9_-]+", name) for name in names)


def test_simulated_data_say_so_everywhere(survey):
    study, sections = survey
    for name in ("recorded", "regions", "region_bootstrap", "contrasts", "likeness", "crossover"):
        assert study.table(name)["simulated"].all()
    for name in ("similarity", "curves", "invariance", "decoding", "decoding_summary"):
        assert (study.table(name)["simulated"] == study.table(name)["layer"].isna()).all()
    for title in ("Recorded regions", "Contrasts between regions", "Brain likeness and crossover"):
        assert "simulated" in sections[title].finding
        assert all("simulated" in texts(plot) for plot in sections[title].plots)
    assert "simulated" in texts(sections["Survey"].plots[-1])


def test_without_recordings_there_is_all_but_likeness():
    sections = network_study([0, 0.9], normalise="center").report()
    assert list(sections) == ["Invariance by layer", "Cross-level decoding"]
    section = sections["Invariance by layer"]
    assert "from layer 2 of 2" in section.finding
    assert "centred" in section.method
    assert b"<svg" in section.plots[0].picture.svg
    assert "°" not in texts(section.plots[1])


def test_words_as_levels_and_dead_layers_can_be_drawn():
    rng, levels = np.random.default_rng(1), ["upper", "$x^$", "lower"]
    layers = [planted(rng, 0.5, 2, 3), np.zeros((6, 9))]
    recording = simulated(identities=2, levels=levels)
    study = Study([recording], crossing(2, levels), layers[1], {NET: layers}, reference="upper")
    drawn = {plot.name: texts(plot) for each in study.report().values() for plot in each.plots}
    assert "$x^$" in drawn["region-curves"]
    assert "unresolved" in drawn["layers-net-imagenet"]
    assert "too few layers" in drawn["trajectories-net-imagenet"]
