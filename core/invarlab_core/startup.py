"""What a service checks before it starts. A fault ends it with one line that names the setting."""

import re
import sys
from contextlib import suppress

from pydantic import SecretStr, ValidationError

from invarlab_core.errors import UnavailableError
from invarlab_core.logs import log_as_json
from invarlab_core.monitor import host_and_port
from invarlab_core.settings import BucketAccess, Settings
from invarlab_core.store import StoreFormatError, check_store

SECRET_LENGTH = 16
_PLACEHOLDER = re.compile(r"change.?(me|this|it)|replace|placeholder|example|[<>{}\s]", re.I)


def read_settings(*required: str) -> Settings:
    try:
        settings = Settings()
        if settings.store_url.startswith("s3://"):
            BucketAccess()
    except ValidationError as error:
        first = error.errors()[0]
        names = "".join(f"INVARLAB_{str(name).upper()}: " for name in first["loc"][:1])
        sys.exit(names + first["msg"].removeprefix("Value error, "))
    for name in required:
        if not getattr(settings, name):
            sys.exit(f"INVARLAB_{name.upper()} is not set.")
    if settings.store_url and not settings.store_url.startswith(("s3://", "file:///")):
        sys.exit("INVARLAB_STORE_URL must be like s3://bucket or file:///srv/invarlab.")
    return settings


def begin_service(service: str, *required: str) -> Settings:
    log_as_json(service)
    settings = read_settings(*required)
    require_secret("service_token", settings.service_token)
    for name in (name for name in Settings.model_fields if name.endswith("_address")):
        try:
            for address in filter(None, getattr(settings, name).split(",")):
                host_and_port(address)
        except ValueError as error:
            sys.exit(f"INVARLAB_{name.upper()}: {error}.")
    try:
        # A store that is away may come back, and until then the service is not ready.
        with suppress(UnavailableError):
            if settings.store_url:
                check_store(settings.store_url)
    except StoreFormatError as error:
        sys.exit(str(error))
    return settings


def require_secret(name: str, secret: SecretStr) -> None:
    value = secret.get_secret_value()
    weak = len(value) < SECRET_LENGTH or len(set(value)) < 5
    if weak or _PLACEHOLDER.search(value) or not value.isascii():
        sys.exit(
            f"INVARLAB_{name.upper()} must be a secret of at least {SECRET_LENGTH} ASCII "
            "characters with no spaces, not a placeholder. `openssl rand -hex 32` makes one."
        )
