"""One module per command: parse options, call a workflow, render the result."""
