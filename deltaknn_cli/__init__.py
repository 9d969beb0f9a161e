"""Delta-KNN screening of transcripts. The public Python names are in `deltaknn_cli.api`."""
