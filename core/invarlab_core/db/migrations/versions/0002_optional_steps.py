"""Steps that a job can do without."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column(
        "job_steps", sa.Column("optional", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("job_steps", sa.Column("error", sa.JSON(none_as_null=True), nullable=True))
