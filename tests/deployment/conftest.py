import json

import pytest

from tests.deployment.checkout import OVERLAYS, Checkout
from tests.deployment.cluster import control_plane

KINDS = "deploy,sts,svc,cm,secret,netpol,pdb,hpa,ing"


@pytest.fixture(scope="package")
def checkout(tmp_path_factory):
    checkout = Checkout(tmp_path_factory.mktemp("checkout"))
    checkout.run("make", "secrets")
    checkout.release("1.0")
    return checkout


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(scope="package")
def applied(checkout, cluster):
    """What each overlay put on the server, in a namespace that has the overlay's name."""
    for name in OVERLAYS:
        (site := checkout.path / "sites" / name).mkdir(parents=True)
        moved = {"namespace": name, "resources": [f"../../k8s/overlays/{name}"]}
        (site / "kustomization.yaml").write_text(json.dumps(moved))
        cluster.apply(site)
    return {name: cluster.get(KINDS, name) for name in OVERLAYS}
