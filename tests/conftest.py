import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("FASTMETRICS_EXAMPLES", "60")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def public_data():
    """Public data sets with known answers, which are not part of the repository."""
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("FASTMETRICS_DATA", default))
    if not folder.is_dir():
        pytest.skip("the public data folder is absent; set FASTMETRICS_DATA")
    return folder
