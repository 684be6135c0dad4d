"""`make secrets`: random secrets for Docker Compose and for Kubernetes."""

import os
from functools import partial
from pathlib import Path
from secrets import token_hex

ROOT = Path(__file__).parents[1]


def for_compose() -> dict[str, str]:
    names = ["POSTGRES_PASSWORD", "REDIS_PASSWORD", "INVARLAB_SERVICE_TOKEN"]
    names += ["INVARLAB_STORE_ACCESS_KEY", "INVARLAB_STORE_SECRET_KEY"]
    return {"COMPOSE_PROFILES": "cpu"} | {name: token_hex(20) for name in names}


def for_every_pod() -> dict[str, str]:
    return {
        "INVARLAB_SERVICE_TOKEN": token_hex(20),
        "INVARLAB_STORE_URL": "s3://invarlab",
        "INVARLAB_STORE_ENDPOINT": "http://store:8333",
        "INVARLAB_STORE_ACCESS_KEY": token_hex(20),
        "INVARLAB_STORE_SECRET_KEY": token_hex(20),
    }


def for_pods_with_jobs() -> dict[str, str]:
    postgres, redis = token_hex(20), token_hex(20)
    return {
        "INVARLAB_DATABASE_URL": f"postgresql://invarlab:{postgres}@postgres:5432/invarlab",
        "INVARLAB_BROKER_URL": f"redis://:{redis}@redis:6379/0",
        "POSTGRES_PASSWORD": postgres,
        "REDIS_PASSWORD": redis,
    }


def write_once(name: str, variables: dict[str, str], purpose: str) -> None:
    """A database keeps the password that it was created with, so no file is ever replaced."""
    try:
        with open(ROOT / name, "x", opener=partial(os.open, mode=0o600)) as file:
            file.write(f"# {purpose}\n")
            file.writelines(f"{variable}={value}\n" for variable, value in variables.items())
    except FileExistsError:
        print(f"Kept {name}.")
    else:
        print(f"Wrote {name}.")


if __name__ == "__main__":
    write_once(
        ".env", for_compose(), "For Docker Compose. The services' settings go in settings.env."
    )
    write_once("k8s/secrets/services.env", for_every_pod(), "For all four services.")
    write_once("k8s/secrets/jobs.env", for_pods_with_jobs(), "For the gateway and the workers.")
