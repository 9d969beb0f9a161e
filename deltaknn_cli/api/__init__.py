"""The public Python API. These names keep working from release to release; no others do."""

from deltaknn_cli.api.estimator import DeltaKNNClassifier
from deltaknn_cli.api.lab import Lab, open_store
from deltaknn_cli.core.errors import DeltaKnnError

__all__ = ["DeltaKNNClassifier", "DeltaKnnError", "Lab", "open_store"]
