import pytest

from tests.deployment.checkout import Checkout
from tests.deployment.containers import compose_routes


@pytest.mark.parametrize(("profile", "device"), [("cpu", "cpu"), ("gpu", "cuda")])
def test_a_profile_has_one_feature_service(checkout, profile, device):
    services = checkout.compose(COMPOSE_PROFILES=profile, TORCH_INDEX_URL="slim")["services"]
    (features,) = (each for name, each in services.items() if name.startswith("features"))
    assert features["environment"]["INVARLAB_DEVICE"] == device
    assert ("deploy" in features) == (profile == "gpu")
    assert ("TORCH_INDEX_URL" in features["build"].get("args", {})) == (profile == "cpu")
    assert "features" in compose_routes(services, "analysis")
    for each in services.values():
        assert "image" in each or (checkout.path / each["build"]["dockerfile"]).is_file()


def test_the_profiles_do_not_mix(checkout):
    with pytest.raises(RuntimeError, match="already in use"):
        checkout.compose(COMPOSE_PROFILES="cpu,gpu")


def test_only_the_gateway_is_published_and_only_to_this_machine(checkout):
    services = checkout.compose()["services"]
    published = {name: each["ports"] for name, each in services.items() if "ports" in each}
    assert [(name, port["host_ip"]) for name in published for port in published[name]] == [
        ("gateway", "127.0.0.1")
    ]
    assert all(each["read_only"] and each["cap_drop"] == ["ALL"] for each in services.values())
    for name in ("renderer", "features-cpu"):
        assert not {"postgres", "redis"} & set(compose_routes(services, name))
        assert "INVARLAB_DATABASE_URL" not in services[name]["environment"]


def test_own_settings_reach_the_services(tmp_path):
    checkout = Checkout(tmp_path)
    checkout.run("make", "secrets")
    (tmp_path / "settings.env").write_text("INVARLAB_WORKER_SLOTS=7\n")
    assert checkout.compose()["services"]["analysis"]["environment"]["INVARLAB_WORKER_SLOTS"] == "7"
