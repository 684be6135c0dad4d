"""What a deployed installation does when nothing is broken."""

import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.operations.deployment import FOUR_NETWORKS, REPLICAS, SERVICES, STUDY, WORKERS, Member
from tests.services.stack import eventually, seeds


def test_every_process_works_on_a_study_that_gives_the_embedded_tables(embedded, deployed, member):
    with deployed.gates["features"].stall("/cache/") as stalled:
        # While one replica has this study's call, the next call must go to the other.
        first = member.submit()
        stalled(1)
        # And with four steps stalled at once, each worker must have taken two.
        study = member.submit(FOUR_NETWORKS)
        stalled(4)
    tables = member.tables(study)
    assert tables == embedded.tables(FOUR_NETWORKS)
    assert member.tables(first) == embedded.tables(STUDY)
    counts = csv.DictReader(io.StringIO(tables["selective_counts"]))
    assert len({row["n_units"] for row in counts}) > 4

    for name in WORKERS:
        assert deployed.metric(name, "invarlab_step_seconds_count", kind="network") > 0
    for name in REPLICAS:
        assert deployed.metric(name, "invarlab_call_seconds_count", method="Respond") > 0
    assert deployed.metric("renderer", "invarlab_call_seconds_count", code="OK") > 0
    assert deployed.metric("gateway", "invarlab_request_seconds_count", status="202") > 0
    for name in SERVICES:
        entries = deployed.log(name, first) + deployed.log(name, study)
        assert {(e["service"], e["project"]) for e in entries} == {
            (name.partition("-")[0], member.project)
        }
        for line in (deployed.folder / f"{name}.log").read_text().splitlines():
            assert member.key not in line
            assert json.loads(line)["message"]


def test_a_small_study_ends_while_a_long_one_has_every_slot_that_it_can_get(
    embedded, deployed, member
):
    other = deployed.member()
    # Its estimate is over the limit of a small job, and its steps never end.
    long = STUDY | seeds(*range(10, 18))
    with deployed.gates["features"].stall(f"/{other.project}/cache/") as stalled:
        with deployed.gates["renderer"].stall(f"/{other.project}/cache/") as planned:
            study = other.submit(long)
            planned()
            deployed.change_steps(other, cost=100)
        stalled(3)
        eventually(lambda: deployed.metric("gateway", "invarlab_slots") == 4)
        assert deployed.metric("gateway", "invarlab_slots_wanted") == 8
        assert deployed.metric("gateway", "invarlab_steps", state="ready") == 5

        assert member.tables(member.submit()) == embedded.tables(STUDY)
        assert len(deployed.steps(other, state="running", attempt=1)) == 3
        other.http.post(f"studies/{study}/cancel")
    eventually(lambda: deployed.metric("gateway", "invarlab_slots_wanted") == 0)


@pytest.mark.timeout(600)
def test_200_studies_from_20_clients_all_finish(embedded, deployed):
    """Two projects, whose studies share their steps apart from the plans."""
    projects = [deployed.member(), deployed.member()]

    def client(number):
        member = Member(deployed.url, projects[number % 2].key)
        with member.client:
            spec = STUDY | {"collection": member.import_boxes()}
            studies = [member.client.submit("studies", spec)["id"] for _ in range(10)]
            for study in reversed(studies):
                member.ended(study, pause=2)
            counts = "studies/{}/tables/selective_counts.csv"
            return {study: member.http.get(counts.format(study)).text for study in studies}

    with ThreadPoolExecutor(20) as pool:
        found = {id: text for each in pool.map(client, range(20)) for id, text in each.items()}
    assert len(found) == 200
    assert set(found.values()) == {embedded.tables(STUDY)["selective_counts"]}
    assert [len(deployed.steps(each, kind="network")) for each in projects] == [1, 1]
