"""Turns the output of `deltaknn evaluate --json` into a Markdown table for docs/results.md."""

import json
import sys

COLUMNS = {"accuracy": "Accuracy", "auc": "AUC", "brier": "Brier score"}


def with_interval(value, low, high, sign=""):
    return f"{value:{sign}z.2f} ({low:{sign}z.2f} to {high:{sign}z.2f})"


def row(name, result):
    cells = [with_interval(result[metric], *result["interval"][metric]) for metric in COLUMNS]
    cells.append(f"{result['sensitivity']:.2f} / {result['specificity']:.2f}")
    auc = result["difference"] and result["difference"]["auc"]
    cells.append(with_interval(auc["value"], auc["low"], auc["high"], "+") if auc else "")
    return f"| `{name}` | {' | '.join(cells)} |"


if __name__ == "__main__":
    headers = ["Method", *COLUMNS.values(), "Sensitivity / specificity", "AUC less the reference's"]
    print(f"| {' | '.join(headers)} |\n{'|---' * len(headers)}|")
    for name, result in json.load(sys.stdin)["methods"].items():
        print(row(name, result))
