"""What users' programs can see of deltaknn, as plain data. It runs on any release."""

import inspect
import shutil
from pathlib import Path
from typing import get_args, get_origin

from typer.main import get_command

from deltaknn_cli import api
from deltaknn_cli.cli.main import app
from tests.cohort import cohort, write_csv

HERE = Path(__file__).parent
FIRST_STORE = HERE.parent / "stores" / "format-0001.sqlite"
# These may be worked out from the store, so the recorded results pin them, and not the signatures.
SETTLED_LATE = ("method", "shots", "k")


def _leaves(command, words=()):
    if not hasattr(command, "commands"):
        yield " ".join(words), command
    for name, child in getattr(command, "commands", {}).items():
        yield from _leaves(child, (*words, name))


def _about_option(option):
    name = option.opts[0]
    takes = "nothing" if option.is_flag else "values" if option.multiple else "a value"
    yield from (f"{each} takes {takes}" for each in [*option.opts, *option.secondary_opts])
    if option.default not in (None, "") and option.name not in SETTLED_LATE:
        yield f"{name} defaults to {option.default}"
    if option.envvar:
        yield f"{name} reads {option.envvar}"
    annotation = option.type_descriptor.annotation
    for choice in get_args(annotation):
        if isinstance(choice, str):
            yield f"{name} accepts {choice}"


def commands():
    found = {}
    for name, command in _leaves(get_command(app)):
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        options = [each for each in command.params if each not in arguments]
        found[name] = [
            f"needs {sum(each.required for each in command.params)} parameters",
            *(f"argument {n} exists" for n in range(len(arguments))),
            *(f"argument {n} repeats" for n, each in enumerate(arguments) if each.nargs == -1),
            *(fact for option in options for fact in _about_option(option)),
        ]
    return found | {"deltaknn": [each.opts[0] for each in get_command(app).params]}


def _about_call(function):
    parameters = inspect.signature(function).parameters.values()
    named = [
        each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    yield f"needs {[each.name for each in named if each.default is each.empty]}"
    for position, each in enumerate(parameters):
        if each.kind is each.VAR_POSITIONAL:
            yield "takes any number of arguments"
        elif each.kind is each.VAR_KEYWORD and get_origin(each.annotation):
            yield from (f"takes {name}" for name in get_args(each.annotation)[-1].__annotations__)
        elif each.kind is each.POSITIONAL_OR_KEYWORD:
            yield f"{each.name} is argument {position}"
    for each in named:
        yield f"takes {each.name}"
        if each.default not in (each.empty, None, ()) and each.name not in SETTLED_LATE:
            yield f"{each.name} defaults to {each.default}"


def python_names():
    found = {}
    for name in api.__all__:
        value = getattr(api, name)
        found[name] = list(_about_call(value))
        for member, function in inspect.getmembers(value, inspect.isfunction):
            if not member.startswith("_") and function.__module__.startswith("deltaknn_cli"):
                found[f"{name}.{member}"] = list(_about_call(function))
    found["DeltaKnnError"] += [f"has {each}" for each in vars(api.DeltaKnnError("x"))]
    found["Lab"] += [f"has {each}" for each in vars(api.open_store())]
    return found


def _keys(value, path=""):
    """Every key at any depth, and the kind of its value."""
    kinds = {dict: "object", list: "list", str: "text", bool: "boolean", type(None): "null"}
    yield f"{path}: {kinds.get(type(value), 'number')}"
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _keys(each, f"{path}.{key}")
    elif isinstance(value, list):
        for each in value:
            yield from _keys(each, f"{path}[]")


EVERY_COMMAND = """
    ingest cohort.csv
    ingest folder --dataset test --dry-run
    ingest folder --dataset test
    build-matrix --dry-run
    build-matrix --preset paper
    classify new.txt
    classify new.txt --method stacked --no-rationale
    evaluate --methods delta-knn,length --folds 2
    evaluate --methods knn-vote,length --test test --abstain 0.3
    evaluate --methods random --dry-run
    study k --values 1,3 --folds 2
    study shots --values 2,80 --methods random --folds 2
    study k --values 1 --dry-run
    list
    show s00
    prompt s00 --demo s01
    export matrix matrix.csv
    export features features.csv
    export task task.toml
    import matrix matrix.csv
    build-matrix --preset paper --budget 0.5
    status
    backup copy.db
    merge copy.db
    forget s00 --yes
    doctor
    models list
    models pull all-mpnet-base-v2
    models bundle models.tar
    models install models.tar
    demo
"""


def json_keys(cli):
    write_csv("cohort.csv", [row | {"age": 70} for row in cohort(12)])
    Path("new.txt").write_text("The um boy is uh on the um stool.")
    Path("folder").mkdir()
    write_csv("folder/test.csv", cohort(4, seed=1, prefix="t"))
    Path("folder/picture.png").write_bytes(b"\x89PNG")
    Path("home/scripted.gguf").rename("home/smollm2-135m.gguf")
    [embedder] = Path("home/checkpoints").iterdir()
    shutil.copytree(embedder, embedder.with_name("sentence-transformers--all-MiniLM-L6-v2"))
    printed = {line.strip(): cli.json(*line.split()) for line in EVERY_COMMAND.strip().splitlines()}
    lab = api.open_store("python.db")
    printed["Lab.ingest"] = lab.ingest("cohort.csv")
    printed["Lab.build"] = lab.build()
    printed["Lab.classify"] = lab.classify("new.txt")
    printed["Lab.evaluate"] = lab.evaluate(methods=["delta-knn"], folds=2)
    return {line: sorted(set(_keys(result))) for line, result in printed.items()}


METHODS = [
    *("zero-shot", "random", "top-k", "cone", "epr", "ceil", "delta-knn", "knn-vote", "length"),
    *("demographics", "ngram", "svm", "rf", "lr", "nn", "embedding-svm", "stacked"),
]
TUNINGS = ["--calibrate", "--abstain 0.3", "--k auto", "--order 4321", "--k 3 --shots 2"]
FEW = "--methods delta-knn,random,top-k,knn-vote,ngram --folds 2"
MORE_TEXTS = "ingest more.csv"
SCENARIOS = {
    "every-method": [
        "build-matrix --resume",
        "classify new.csv",
        *(f"classify new.csv --method {name} --no-rationale" for name in METHODS),
        f"evaluate --methods {','.join(METHODS)} --folds 2 --shots 2",
    ],
    "grown-and-tuned": [
        MORE_TEXTS,
        "build-matrix",
        "classify new.csv",
        *(f"classify new.csv {tuning}" for tuning in TUNINGS),
        "classify new.csv --method ngram --calibrate --abstain 0.3",
        "classify new.csv --method stacked",
        *(f"evaluate {FEW} {tuning}" for tuning in TUNINGS),
        "evaluate --methods stacked --folds 2",
        "evaluate --methods random --runs 3",
    ],
    "paper-build": [
        "build-matrix --preset paper",
        "build-matrix --resume",
        "classify new.csv",
        "classify new.csv --calibrate",
        f"evaluate {FEW}",
    ],
    "fresh-paper-build": [
        f"{MORE_TEXTS} --db fresh.db",
        "build-matrix --preset paper --db fresh.db",
        "export matrix matrix.csv --db fresh.db",
        "classify new.csv --db fresh.db",
        f"evaluate {FEW} --db fresh.db",
    ],
}


def _outcome(cli, line):
    """A row for each thing that the command decided."""
    # The recorded verdicts are Delta-KNN's own, which a build's screener would take the place of.
    result = cli.json(*line.split(), *["--no-fit"] * line.startswith("build-matrix"))
    match line.split()[0]:
        case "ingest":
            return [[result["added"]]]
        case "build-matrix":
            return [[result["calls_computed"], result["calls_reused"]]]
        case "export":
            return [[row] for row in Path(result["path"]).read_text().splitlines()]
        case "evaluate":
            columns = ("method", "id", "fold", "predicted", "probability")
            return [[row[name] for name in columns] for row in result["predictions"]]
    return [
        [
            each["id"],
            each["label"],
            each["probabilities"]["P"],
            " ".join(shown["id"] for shown in each["demonstrations"]),
            " ".join(near["id"] for near in each["neighbours"]),
            " ".join(each["contributions"]),
        ]
        for each in result["results"]
    ]


def results(cli, scenario):
    shutil.copy(FIRST_STORE, "deltaknn.db")
    write_csv("more.csv", cohort(12, seed=1, prefix="m"))
    new = cohort(4, seed=2, prefix="n")
    write_csv("new.csv", [{"id": row["id"], "text": row["text"], "age": 72} for row in new])
    return {line: _outcome(cli, line) for line in SCENARIOS[scenario]}
