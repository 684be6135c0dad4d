"""`python -m invarlab_core.db` creates or upgrades the database's schema."""

from invarlab_core.db.database import Database
from invarlab_core.settings import Settings

Database(Settings().database_url).migrate()
