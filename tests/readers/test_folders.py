from pathlib import Path

CASES = Path(__file__).with_name("cases")


def test_litter_is_skipped_and_counted(lab):
    litter = [".DS_Store", "._a.txt", "~$a.docx", "a.wav", "README.txt", "a.pdf", "0metadata.cdc"]
    reading = lab.read(dict.fromkeys([*litter, "__MACOSX/a.txt"], b"\0\1") | {"a.TXT": "a boy"})
    assert [document.transcript.id for document in reading.documents] == ["a"]
    assert {Path(skipped.path).name for skipped in reading.skipped} == {*litter, "__MACOSX"}


def test_all_problems_are_reported_together(lab):
    files = {"a.json": "{", "b.txt": " ", "c.csv": "id,dx,text\nc,1,a boy", "good.txt": "a boy"}
    message = lab.refusal(files | {"x/d.txt": "a boy", "y/d.txt": "a tap"})
    assert message.startswith("4 problems")
    assert all(name in message for name in ("a.json", "b.txt", "c.csv", "x/d.txt", "y/d.txt"))


def test_missing_paths_and_empty_folders(lab):
    assert "gone does not exist" in lab.refusal(path="gone")
    lab.folder.mkdir()
    assert "No transcript was found" in lab.refusal()


def test_a_link_back_up_is_followed_once(lab):
    lab.write({"x/a.txt": "a boy"})
    (lab.folder / "x/up").symlink_to(lab.folder)
    reading = lab.read()
    assert len(reading.documents) == 1 and not reading.skipped


def test_the_copy_that_marks_speakers_is_kept(lab):
    files = {
        "json/a.json": '["Go on.", "A boy falls."]',
        "txt/a.txt": "INV: Go on.\nPAR: A boy falls.",
    }
    assert lab.texts(files) == {"a": "A boy falls."}


def test_different_recordings_are_not_merged_for_sharing_a_name(lab):
    files = {"a.json": '["The boy falls off."]', "a.txt": "The tap is running."}
    assert "Two different texts" in lab.refusal(files)


def test_odd_ids_stay_as_text(lab):
    ids = ["[b]x", "=1+1", "Zoë 1.2", "1e3"]
    assert set(lab.texts({f"{id_}.txt": "a boy" for id_ in ids})) == set(ids)


def test_an_unknown_speaker_is_refused_with_the_choices(lab):
    files = {"a.txt": "[SPEAKER_00]: A boy falls.\n[SPEAKER_01]: Go."}
    assert lab.texts(files, speaker="speaker_01") == {"a": "Go."}
    assert "SPEAKER_00, SPEAKER_01" in lab.refusal(speaker="PAR")
