"""Labels as the booleans that learning needs."""

from collections.abc import Sequence

import numpy as np

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.matrix import Mask
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Example


def positives(examples: Sequence[Example], task: Task) -> Mask:
    """Which examples have the positive label. Nothing can be learnt unless both labels occur."""
    if missing := task.labels.keys() - {example.label for example in examples}:
        raise DeltaKnnError(
            f"No training text is labelled {' or '.join(sorted(missing))} once the target's own "
            "are set aside, and this method learns from both labels.",
            "Ingest more labelled texts.",
        )
    return np.array([example.label == task.positive for example in examples])
