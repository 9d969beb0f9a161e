"""Each command is declared once: a request that holds its flags, and a function that runs it.

The command line and `Lab` are both made from these.
"""

from deltaknn_cli.commands import (
    building,
    ingesting,
    installing,
    looking,
    measuring,
    screening,
    studying,
    upkeep,
)
from deltaknn_cli.commands.requests import Command

COMMANDS: dict[str, tuple[Command[...], ...]] = {
    "From transcripts to a verdict": (ingesting.ingest, building.build_matrix, screening.classify),
    "Measure language": (measuring.measure, studying.compare),
    "Set up": (
        *(installing.demo, installing.doctor),
        *(installing.models_pull, installing.models_list),
        *(installing.models_bundle, installing.models_install),
    ),
    "Study": (
        *(ingesting.transcribe, screening.fit),
        *(studying.evaluate, studying.study, studying.history),
    ),
    "Look": (
        *(looking.status, looking.list_documents, looking.show, looking.changes),
        *(building.prompt, looking.tasks),
    ),
    "Look after the data": (
        *(upkeep.forget, upkeep.readmit, upkeep.backup, upkeep.restore, upkeep.merge),
        *(screening.export_screener, building.export_matrix),
        *(measuring.export_features, measuring.export_norms),
        *(looking.export_task, building.import_matrix),
    ),
}
"""By the heading under which `--help` lists them."""
GROUPS = {
    "models": "Get, list and carry models.",
    "export": "Write a screener, the matrix, the measures, norms or the task to a file.",
    "import": "Read a matrix from a file.",
}
