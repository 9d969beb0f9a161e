import pytest

from deltaknn_cli.core.errors import UsageError


def chat(group):
    return f"@ID:\teng|Invented|PAR|||{group}||Participant|||\n*PAR:\ta boy ."


def test_the_innermost_folder_gives_the_label(lab):
    names = ["dementia/CONTROLS/a", "dementia/Probable_AD/2020/b", "dementia/MCI/c", "new/d"]
    labels = lab.labels({f"{name}.txt": "a boy" for name in names})
    assert labels == {"a": "H", "b": "P", "c": None, "d": None}


def test_folders_far_above_the_given_path_give_none(lab):
    assert lab.labels({"dementia/new/a.txt": "a boy"}, path="dementia/new") == {"a": None}
    assert lab.labels({"Control/cookie/b.txt": "a boy"}, path="Control/cookie/b.txt") == {"b": "H"}


def test_a_tables_own_labels_outrank_its_folder(lab):
    table = "id,dx,text\na,HC,a boy\nb,,a tap\n"
    assert lab.labels({"dementia/t.csv": table}) == {"a": "H", "b": None}


@pytest.mark.parametrize(
    ("options", "label"),
    [({}, None), ({"mapping": {"mci": "control"}}, "H"), ({"mapping": {"MCI": "P"}}, "P")],
)
def test_another_diagnosis_waits_for_a_mapping(lab, options, label):
    assert lab.labels({"Dementia/a.cha": chat("MCI")}, **options) == {"a": label}


def test_codes_are_mapped(lab):
    table = "id,group,text\na,1.0,a boy\nb,2,a tap\nc,3,a cup\n"
    assert "2, 3 in column group" in lab.refusal({"t.csv": table}, mapping={"1": "P"})
    assert lab.labels(mapping={"1": "P", "2": "H", "3": "none"}) == {"a": "P", "b": "H", "c": None}


def test_label_is_given_to_all_but_cannot_overrule(lab):
    assert lab.labels({"a.txt": "a boy"}, label="dementia") == {"a": "P"}
    assert "--label says P" in lab.refusal({"b.cha": chat("Control")}, label="P")


def test_other_groupings_are_not_mistaken_for_coded_labels(lab):
    table = "id,age_group,status,text\na,1,done,a boy\n"
    assert lab.labels({"Control/t.csv": table}) == {"a": "H"}


def test_a_label_column_outranks_a_status(lab):
    table = "id,dx,cognitive_status,hearing_status,text\na,1,impaired,normal,a boy\n"
    assert "codes 1 in column dx" in lab.refusal({"t.csv": table})
    assert lab.labels(mapping={"1": "P"}) == {"a": "P"}


@pytest.mark.parametrize("folder", ["bvFTD", "Lewy body", "Parkinson's disease", "stroke"])
def test_a_folder_of_another_diagnosis_is_not_its_parents(lab, folder):
    assert lab.labels({f"Dementia/{folder}/a.txt": "a boy"}) == {"a": None}


@pytest.mark.parametrize(
    "tables",
    [
        {"key.csv": "id,file,dx\nS1,a.wav,AD\nS1,b.wav,AD"},
        {"files.csv": "file,subject\na.txt,S1\nb.txt,S1", "people.csv": "subject,dx\nS1,AD"},
    ],
)
def test_side_tables_tie_recordings_to_one_person(lab, tables):
    documents = lab.read({"a.txt": "a boy", "b.txt": "a tap"} | tables).documents
    assert [(document.transcript.participant, document.label) for document in documents] == [
        ("S1", "P")
    ] * 2


def test_a_side_table_that_matches_nothing_gets_a_warning(lab):
    reading = lab.read({"P01_02.txt": "a boy", "key.csv": "id,dx\nP01,AD"})
    assert reading.warnings[0].endswith("key.csv has no row for P01_02.")


def test_two_label_columns_must_agree(lab):
    assert "disagree" in lab.refusal({"t.csv": "id,dx,group,text\na,AD,control,a boy\n"})


@pytest.mark.parametrize("options", [{"label": "ill"}, {"mapping": {"1": "ill"}}])
def test_options_must_name_a_label(lab, options):
    with pytest.raises(UsageError, match="P or H"):
        lab.read({"a.txt": "a boy"}, **options)


def test_a_labels_file_is_joined_by_id_or_file_name(lab):
    files = {f"asr/{id_}.txt": "a boy" for id_ in ("007", "K1", "K2")}
    files["key.csv"] = "File;Subject;dx;Age\n7;x;AD;70\naudio/k1.WAV;x;HC;71\nK9;y;HC;72\n"
    reading = lab.read(files, path="asr", labels_file=lab.folder / "key.csv")
    assert [
        (d.label, d.transcript.participant, d.transcript.metadata) for d in reading.documents
    ] == [
        ("P", "x", {"age": 70}),
        ("H", "x", {"age": 71}),
        (None, "K2", {}),
    ]
    assert reading.warnings[0].endswith("has no row for K2.")


def test_a_labels_file_needs_a_label_or_a_fact(lab):
    files = {"a.txt": "a boy", "key.csv": "id,shoe\na,40\n"}
    assert "--label-column" in lab.refusal(files, labels_file=lab.folder / "key.csv")


def test_a_row_about_one_visit_does_not_label_another(lab):
    files = {"901-0.txt": "a boy", "901-1.txt": "a tap", "902-0.txt": "a cup", "902-1.txt": "a jar"}
    files["key.csv"] = "id,visit,dx\n901,0,HC\n902,,AD\n"
    assert lab.labels(files) == {"901-0": "H", "901-1": None, "902-0": "P", "902-1": "P"}


def test_predictions_lying_beside_transcripts_are_not_labels(lab):
    files = {
        "a.txt": "a boy",
        "results.csv": "id,label,probability,rationale\na,P,0.9,he is a bit vague\n",
    }
    assert lab.labels(files) == {"a": None}


def test_without_labels_no_label_can_refuse_a_file(lab):
    files = {"Control/a.cha": chat("ProbableAD"), "t.csv": "id,dx,text\nb,1,a tap\n"}
    assert lab.labels(files, with_labels=False) == {"a": None, "b": None}


@pytest.mark.parametrize(
    "negative",
    ["AD-", "AD (-)", "AD \u2212", "-AD", "Dementia (-)", "AD neg", "no dementia", "AD?"],
)
def test_a_sign_or_a_negation_makes_another_diagnosis(lab, negative):
    files = {"t.csv": f"id,dx,text\na,AD,a boy\nb,{negative},a tap\n"}
    files[f"Dementia/{negative}/c.txt"] = "a cup"
    assert lab.labels(files) == {"a": "P", "b": None, "c": None}
    assert lab.labels(mapping={negative: "H"}) == {"a": "P", "b": "H", "c": "H"}


def test_a_decimal_point_or_a_range_tells_diagnoses_apart(lab):
    mapping = {"CDR 1.0": "P", "CDR 10": "H", "stage 1-2": "P", "stage 12": "H"}
    rows = "".join(f"{id_},{value},a boy\n" for id_, value in zip("abcd", mapping, strict=True))
    labels = lab.labels({"t.csv": f"id,dx,text\n{rows}"}, mapping=mapping)
    assert list(labels.values()) == list(mapping.values())


@pytest.mark.parametrize("spelling", ["probable-AD", "Probable - AD", "AD.", "A.D.", "(AD)"])
def test_other_punctuation_changes_no_diagnosis(lab, spelling):
    assert lab.labels({"t.csv": f"id,dx,text\na,{spelling},a boy\n"}) == {"a": "P"}
