import re
import shlex
import shutil
import signal
from pathlib import Path

import pytest

from deltaknn_cli.workflows.resources import model_sources
from tests.cohort import cohort, read_csv
from tests.scripted import LearningEngine, halves


def calls(result):
    return result["calls_computed"], result["calls_reused"]


def test_each_cell_is_the_gain_in_the_true_labels_probability(cli, engine):
    rows = cohort(4)
    cli.ingest(rows)
    assert calls(cli.json("build-matrix", "--resume")) == (16, 0)
    cli.matrix()
    header, *table = read_csv("exported.csv")
    assert header == ["demonstration", "label", "s00", "s01", "s02", "s03"]

    def true_probability(demonstration, target):
        [chat] = [
            chat
            for chat in engine.calls
            if chat.target.strip() == target["text"]
            and (demonstration["text"] in halves(chat)[0] if demonstration else not chat.examples)
        ]
        p = engine.probability(chat)
        return p if target["label"] == "P" else 1 - p

    for demonstration, (_, label, *cells) in zip(rows, table, strict=True):
        assert label == demonstration["label"]
        for target, cell in zip(rows, cells, strict=True):
            if target is demonstration:
                assert cell == ""
            else:
                gain = true_probability(demonstration, target) - true_probability(None, target)
                assert float(cell) == pytest.approx(gain)


def test_only_what_changed_is_computed(cli, built, embedder):
    d = len(built)
    assert calls(cli.json("build-matrix", "--resume")) == (0, d * d)
    cli.ingest(cohort(1, seed=1, prefix="added"))
    assert calls(cli.json("build-matrix", "--resume")) == (2 * d + 1, d * d)
    d += 1
    cli.ingest([built[0] | {"label": "H"}], "--replace")
    assert calls(cli.json("build-matrix", "--resume"))[0] == d - 1
    cli.ingest([built[1] | {"text": "The sink runs over."}], "--replace")
    assert calls(cli.json("build-matrix", "--resume"))[0] == 2 * d - 1
    assert len(embedder.texts) == len(set(embedder.texts)) == d + 1


def test_names_paths_and_the_embedder_are_in_no_key(cli, built):
    cli.ingest([row | {"id": f"x{row['id']}"} for row in built], "--dataset", "renamed")
    shutil.copy("home/scripted.gguf", "moved.gguf")
    Path("other").mkdir()
    Path("other/config.json").write_text('{"other": 1}')
    words = ("--dataset", "renamed", "--model", "moved.gguf", "--embedder", "other")
    assert calls(cli.json("build-matrix", *words))[0] == 0


def test_one_participants_texts_have_no_cell_and_unlabelled_texts_no_row(cli, engine):
    rows = cohort(5)
    rows[2]["participant"] = rows[0]["participant"]
    rows[4]["label"] = ""
    cli.ingest(rows)
    result = cli.json("build-matrix")
    assert (result["documents"], result["calls_computed"]) == (4, 14)
    cli.matrix()
    assert read_csv("exported.csv")[1][2:5:2] == ["", ""]


def test_a_text_under_two_ids_is_asked_about_once(cli, built):
    cli.ingest([built[0] | {"id": "twin", "participant": "twin"}])
    assert calls(cli.json("build-matrix"))[0] == 0
    assert cli.json("status")["datasets"][0]["builds"][0]["finished"]


def test_the_seven_prompts_differ_and_never_mix(cli, engine):
    cli.ingest(cohort(2))
    shown = []
    for number in range(1, 8):
        assert calls(cli.json("build-matrix", "--prompt", number)) == (4, 0)
        shown.append(cli.json("prompt", "s00")["text"])
    parts = ("clinician", "kitchen", "range of words", "step by step", "Semantic coherence")
    table = ["".join(".x"[part in text] for part in parts) for text in shown]
    assert table == [".....", "xx...", "x.x..", "xx.x.", "x.xx.", "xxxx.", "xxx.x"]


def test_the_prompt_command_shows_what_was_sent(cli, engine):
    rows = cohort(2)
    cli.ingest(rows)
    cli("build-matrix")
    text = cli.json("prompt", "s00", "--demo", "s01")["text"]
    assert text in [f"{engine.render(chat)}Answer:" for chat in engine.calls]
    _, demonstration, target = text.split("[user]")
    assert demonstration.endswith(f"{rows[1]['text']}[assistant]Answer: healthy control (H)")
    assert target.endswith(f"{rows[0]['text']}[assistant]Answer:")


def test_the_papers_preset_averages_three_stated_runs(cli, engine):
    cli.ingest(cohort(2))
    stated = iter([0.6] * 2 + [0.9] * 2 + [0.7] * 2 + [0.9] * 2 + [0.8] * 2 + [0.6] * 2)
    engine.writes = lambda step, _: " Fine." if step.one_line else f" P, probability {next(stated)}"
    assert calls(cli.json("build-matrix", "--preset", "paper")) == (12, 0)
    cli.matrix()
    _, first, second = read_csv("exported.csv")
    assert (float(first[3]), float(second[2])) == pytest.approx((-0.1, 0.1))


def test_an_unreadable_verdict_is_continued_and_counted(cli, engine):
    cli.ingest(cohort(2))
    engine.writes = lambda *_: " Hard to say."
    result = cli("build-matrix", "--scoring", "stated")
    assert "4 of this recipe's replies stated no readable verdict" in result.stderr
    Path("new.txt").write_text("A kitchen.")
    [verdict] = cli.json("classify", "new.txt", "--shots", 2)["results"]
    assert verdict["probabilities"]["P"] == 0.7
    assert "no readable verdict" in verdict["warnings"][0]


def test_a_label_stated_with_no_number_is_kept(cli, engine):
    cli.ingest(cohort(2))
    engine.writes = lambda *_: " Healthy control."
    cli("build-matrix", "--scoring", "stated")
    Path("new.txt").write_text("A kitchen.")
    [verdict] = cli.json("classify", "new.txt", "--shots", 2)["results"]
    assert verdict["probabilities"]["H"] == 0.7


def test_a_dry_run_counts_and_stores_nothing(cli, engine):
    cli.ingest(cohort(6))
    forecast = cli.json("build-matrix", "--dry-run")
    assert (forecast["calls_to_compute"], engine.calls) == (36, [])
    assert forecast["tokens_to_evaluate"] > 36 * 14
    assert cli.json("status")["datasets"][0]["builds"] == []


def test_resume_takes_the_last_settings_and_refuses_others(cli, engine):
    cli.ingest(cohort(4))
    cli("build-matrix", "--prompt", 2, "--runs", 2)
    assert calls(cli.json("build-matrix", "--resume", "--runs", 2)) == (0, 16)
    assert "--runs 3, but the last build had --runs 2" in cli.fails(
        "build-matrix", "--resume", "--runs", 3
    )
    assert "--prompt" in cli.fails("build-matrix", "--resume", "--prompt", 3)
    Path("other.gguf").write_bytes(b"GGUF other")
    assert "other.gguf is another" in cli.fails("build-matrix", "--resume", "--model", "other.gguf")


def test_ctrl_c_keeps_the_rows_and_prints_a_command_that_resumes(cli, engine):
    cli.ingest(cohort(6), "--db", "my store.db")

    def interrupt():
        if len(engine.calls) > 10:
            raise KeyboardInterrupt

    engine.before_row = interrupt
    stopped = cli("build-matrix", "--db", "my store.db", "--prompt", 2, "--json", status=130)
    assert "unfinished" in cli("status", "--db", "my store.db").stdout
    engine.before_row = lambda: None
    _, *words = shlex.split(stopped.stderr.splitlines()[-1])
    assert "--resume" in words
    assert calls(cli.json(*words)) == (25, 11)


def test_sigkill_loses_at_most_the_row_under_way(cli, built):
    whole = cli.matrix()
    cli.ingest(built, "--db", "killed.db")
    with cli.spawn("build-matrix", "--db", "killed.db", SCRIPTED_ROW_SECONDS="0.2") as build:
        for _ in range(4):
            build.stdout.readline()
        build.send_signal(signal.SIGKILL)
    _, reused = calls(cli.json("build-matrix", "--resume", "--db", "killed.db"))
    assert 12 + 2 * 11 <= reused < 144
    assert cli.matrix("--db", "killed.db") == whole


def test_two_shards_merged_equal_one_build(cli, engine):
    for store in ("one.db", "deltaknn.db"):
        cli.ingest(cohort(9), "--db", store)
    words = ("--scoring", "stated", "--runs", 2)
    cli("build-matrix", *words, "--db", "one.db")
    computed = 0
    for number in (1, 2):
        cli("backup", f"{number}.db")
        shard = cli.json("build-matrix", *words, "--shard", f"{number}/2", "--db", f"{number}.db")
        computed += shard["calls_computed"]
    assert computed == sum(cli.json("merge", "1.db", "2.db")["replies_added"].values()) == 162
    cli("merge", "2.db", "1.db", "--db", "fresh.db")
    assert cli.matrix() == cli.matrix("--db", "one.db") == cli.matrix("--db", "fresh.db")
    assert calls(cli.json("build-matrix", "--resume"))[0] == 0
    assert len(cli.json("forget", "s00", "--yes", "--db", "fresh.db")["backups"]) == 2


def test_a_merge_changes_the_last_build_only_for_new_replies_and_says_so(cli, built):
    def reasoning():
        return cli.json("status")["datasets"][0]["builds"][0]["settings"]["reasoning"]

    for store in ("old.db", "1.db", "2.db"):
        cli("backup", store)
    cli("build-matrix", "--reasoning", "cot")
    assert not cli("merge", "old.db").stderr and reasoning() == "cot"
    cli("build-matrix", "--prompt", 1, "--shard", "1/2", "--db", "1.db")
    cli("build-matrix", "--prompt", 2, "--shard", "2/2", "--db", "2.db")
    warned = cli("merge", "1.db", "2.db").stderr
    assert "do not fill one matrix" in warned and "now a merged one" in warned


def test_status_says_when_the_task_was_reworded_since(cli, built):
    assert "reworded" not in cli("status").stdout
    cli("export", "task", "task.toml")
    Path("task.toml").write_text(Path("task.toml").read_text().replace("clinician", "doctor"))
    cli.ingest(built, "--task", "task.toml", "--replace")
    assert "reworded since" in cli("status").stdout


def test_a_text_too_long_is_named_before_any_call(cli, engine):
    cli.ingest(
        [*cohort(3), {"id": "long", "text": "word " * 5000, "label": "H", "participant": "l"}]
    )
    message = cli.fails("build-matrix")
    assert "long" in message and "never cut" in message and "word word" not in message
    assert engine.calls == []


def test_a_tiny_label_probability_is_warned_of(cli, engine):
    cli.ingest(cohort(2))
    engine._outcome = lambda *_: (1e-4, 2e-4)
    assert "only 0.03% of its probability" in cli("build-matrix").stderr


def test_what_is_missing_is_named_with_its_fix(cli, engine):
    assert "deltaknn ingest" in cli.fails("build-matrix")
    assert not Path("deltaknn.db").exists()
    cli.ingest(cohort(1))
    assert "only one label, P" in cli.fails("build-matrix")
    cli.ingest(cohort(2))
    assert "no dataset 'other'" in cli.fails("build-matrix", "--dataset", "other")
    assert "models pull sentence-transformers/absent" in cli.fails(
        "build-matrix", "--embedder", "absent"
    )
    assert "models pull mistral-7b" in cli.fails("build-matrix", "--model", "mistral-7b")
    Path("home/second.gguf").write_bytes(b"GGUF second")
    assert "scripted, second" in cli.fails("build-matrix")
    for model in Path("home").glob("*.gguf"):
        model.unlink()
    assert "models pull llama-3.1-8b" in cli.fails("build-matrix")


@pytest.mark.parametrize(
    "words", ["--budget 0", "--budget 20%", "--budget nan", "--shard 0/2", "--prompt 8"]
)
def test_wrong_usage_exits_with_2(cli, words):
    assert words.split()[0] in cli.fails("build-matrix", *words.split(), status=2)


def test_a_mislabelled_text_harms_every_target_and_is_never_shown(cli, embedder, monkeypatch):
    monkeypatch.setattr(model_sources, "load_engine", lambda *_: LearningEngine())
    rows = [
        row | {"text": "So um uh " * (row["label"] == "P") + re.sub(r" u[hm]\b", "", row["text"])}
        for row in cohort(12)
    ]
    rows[0]["label"], rows[1]["label"] = rows[1]["label"], rows[0]["label"]
    cli.ingest(rows)
    cli("build-matrix", "--no-fit")
    cli.matrix()
    (_, _, *targets), *table = read_csv("exported.csv")
    wrong = {"s00", "s01"}
    for name, _, *cells in table:
        gains = [float(c) for t, c in zip(targets, cells, strict=True) if c and t not in wrong]
        assert max(gains) < 0 if name in wrong else min(gains) > 0
    Path("new.txt").write_text(rows[0]["text"].replace(".", " again and again."))
    [verdict] = cli.json("classify", "new.txt", "--anchors", 0)["results"]
    assert verdict["label"] == "P"
    assert wrong.isdisjoint(shown["id"] for shown in verdict["demonstrations"])
