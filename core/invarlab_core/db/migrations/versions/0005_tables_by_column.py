"""Tables stored by column, and indexes for the scheduler."""

import sqlalchemy as sa
from alembic import op

from invarlab_core.results import Table, encode_tables

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.drop_index("ix_steps_state", "steps")
    op.create_index("ix_steps_state_project_id", "steps", ["state", "project_id"])
    op.drop_index("ix_job_steps_job_id", "job_steps")
    op.create_index("ix_job_steps_job_id_position", "job_steps", ["job_id", "position"])
    op.add_column("table_parts", sa.Column("kinds", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("table_parts", sa.Column("cells", sa.Text(), nullable=False, server_default=""))
    connection = op.get_bind()
    parts = sa.Table("table_parts", sa.MetaData(), autoload_with=connection)
    for key in connection.execute(sa.select(*parts.primary_key)).mappings().all():
        old = connection.execute(sa.select(parts).filter_by(**key)).mappings().one()
        (new,) = encode_tables({old["name"]: Table(old["columns"], old["rows"])})
        connection.execute(
            sa.update(parts).filter_by(**key).values(kinds=new["kinds"], cells=new["cells"])
        )
    op.drop_column("table_parts", "rows")
