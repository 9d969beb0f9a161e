from deltaknn_cli.cli.main import app

app(prog_name="deltaknn")
