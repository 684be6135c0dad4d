"""Settings, read from INVARLAB_* environment variables. docs/settings.md describes each."""

from pathlib import Path
from typing import Literal, Self

import psutil
from pydantic import (
    DirectoryPath,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

GIB = 1 << 30
# What tells a key that `keys create` made from the one in INVARLAB_API_KEY.
KEY_PREFIX = "ivl_"


def usable_cores() -> int:
    process = psutil.Process()
    # macOS has no affinity.
    return (
        len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1
    )


class Limits(BaseSettings):
    """What a request may ask for. The defaults sit above all of ModelNet40."""

    model_config = SettingsConfigDict(env_prefix="INVARLAB_", env_ignore_empty=True)

    max_upload_bytes: PositiveInt = 16 * GIB
    max_unpacked_bytes: PositiveInt = 32 * GIB
    max_files: PositiveInt = 200_000
    max_mesh_bytes: PositiveInt = 1 * GIB
    max_faces: PositiveInt = 10_000_000
    max_model_bytes: PositiveInt = 8 * GIB
    max_table_bytes: PositiveInt = 1 * GIB
    max_recording_values: PositiveInt = 150_000_000
    max_pixels: PositiveInt = 80_000_000
    max_images: PositiveInt = 1_000_000
    max_clustered_images: PositiveInt = 8_000
    max_similarity_images: PositiveInt = 5_000
    max_networks: PositiveInt = 1_000
    max_response_bytes: PositiveInt = 64 * GIB
    max_spec_bytes: PositiveInt = 1 << 20

    max_stored_upload_bytes: PositiveInt = 256 * GIB
    max_running_jobs: PositiveInt = 500
    max_unfinished_steps: PositiveInt = 20_000


class BucketAccess(BaseSettings):
    """How to reach a store whose URL is s3://."""

    model_config = SettingsConfigDict(
        env_prefix="INVARLAB_", env_ignore_empty=True, hide_input_in_errors=True
    )

    store_endpoint: str = ""
    store_region: str = "us-east-1"
    store_access_key: str = ""
    store_secret_key: SecretStr = SecretStr("")
    store_cloud_role: bool = False

    @model_validator(mode="after")
    def _has_credentials(self) -> Self:
        # Without them the client would ask the cloud's metadata service, and wait for it.
        if not (self.store_cloud_role or (self.store_access_key and self.store_secret_key)):
            raise ValueError(
                "an s3:// store needs INVARLAB_STORE_ACCESS_KEY and INVARLAB_STORE_SECRET_KEY, "
                "or else INVARLAB_STORE_CLOUD_ROLE=true"
            )
        return self


class Settings(Limits):
    """Where the other parts are, and how much of the machine this one may use."""

    database_url: str = ""
    broker_url: str = ""
    store_url: str = ""
    api_key: SecretStr = SecretStr("")
    service_token: SecretStr = SecretStr("")

    gateway_address: str = "127.0.0.1:8000"
    renderer_address: str = "127.0.0.1:50051"
    features_address: str = "127.0.0.1:50052"
    listen_address: str = ""
    monitor_address: str = ""

    threads: PositiveInt = Field(default_factory=usable_cores)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    scratch: DirectoryPath | None = None
    cache_bytes: PositiveInt = 10 * GIB
    loaded_model_bytes: PositiveInt = 1 * GIB

    weights: Path | None = None
    weights_mirror: str = ""
    offline: bool = False

    worker_slots: PositiveInt = 3
    steps_per_job: PositiveInt = 64
    lease_seconds: PositiveFloat = 30
    resend_seconds: PositiveFloat = 10
    max_attempts: PositiveInt = 3
    small_job_seconds: PositiveFloat = 60
    outage_seconds: PositiveFloat = 1800
    call_seconds: PositiveFloat = 12 * 3600
    drain_seconds: NonNegativeFloat = 20

    keep_deleted_seconds: NonNegativeFloat = 600
    keep_upload_seconds: NonNegativeFloat = 24 * 3600
