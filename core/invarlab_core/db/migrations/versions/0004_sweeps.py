"""Which variant of a sweep a step belongs to."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("job_steps", sa.Column("labels", sa.JSON(none_as_null=True), nullable=True))
    op.add_column("job_steps", sa.Column("folder", sa.Text(), nullable=True))
