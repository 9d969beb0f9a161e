"""Each command is declared once: a request that holds its flags, and a function that runs it.

The command line and `Lab` are both made from these. The list below is all that `deltaknn --help`
loads, so that it answers at once.
"""

CONTENTS = {
    "From transcripts to a verdict": {
        "ingest": "Read transcripts and their labels into the store.",
        "build-matrix": "Learn from the labelled texts, then make a screener and test it.",
        "classify": "Say which group a new text resembles, and why.",
    },
    "Measure language": {
        "measure": "Measure content, fluency, vocabulary, syntax and coherence.",
        "compare": "Show which measures differ between the groups.",
    },
    "Set up": {
        "demo": "Run the whole job on sample transcripts.",
        "doctor": "Check this machine, and give the fix for whatever is amiss.",
        "models": "Get, list and carry models.",
    },
    "Study": {
        "transcribe": "Write a transcript of each recording.",
        "fit": "Make a screener of your own.",
        "evaluate": "Compare methods on your own data.",
        "study": "Vary the number of people, or a setting.",
        "history": "Follow one person from visit to visit.",
    },
    "Look": {
        "status": "Say where the study stands, and what to run next.",
        "list": "List the stored documents.",
        "show": "Show one document.",
        "changes": "Show what was corrected, and when.",
        "prompt": "Print what the model is given.",
        "tasks": "List the built-in tasks.",
    },
    "Look after the data": {
        "forget": "Erase a participant, and keep them out.",
        "readmit": "Let someone who was forgotten be ingested again.",
        "backup": "Copy the store.",
        "restore": "Go back to a backup.",
        "merge": "Take the model's replies from other stores.",
        "export": "Write a screener, the matrix, the measures, norms or the task to a file.",
        "import": "Read a matrix from a file.",
    },
}
"""Each heading's commands, by their first word."""
