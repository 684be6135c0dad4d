"""What a study's last step writes about what ran: provenance.json and methods.md."""

import json

from invarlab_analysis.provenance.methods import Methods, methods_of
from invarlab_analysis.provenance.record import record_of
from invarlab_analysis.provenance.recordings import described_recordings
from invarlab_core.db.schema import Json

__all__ = ["Methods", "described_recordings", "methods_of", "provenance_files"]


def provenance_files(summary: Json) -> dict[str, bytes]:
    """A sweep's summary may hold its variants' own under `variant_summaries`."""
    record = json.dumps(record_of(summary), indent=2, ensure_ascii=False) + "\n"
    return {"provenance.json": record.encode(), "methods.md": methods_of(summary).markdown.encode()}
