import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deltaknn_cli.readers.cleaning import folded_words
from deltaknn_cli.readers.contents import Turn
from deltaknn_cli.readers.formats.chat_codes import as_spoken

WORDS = st.sampled_from(["boy", "Mum", "she's", "café", "stool", "uh", "um", "the", "x", "I", "10"])
FORMS = ["{}", "&-{}", "&+{}", "&{}", "&~{}", "{}@n", "{}@s:spa", "{}$v", "{}:", "\u2191{}", "^{}"]
UNSAID = ["(.)", "(...)", "(2.5)", "(1:05.2)", "xxx", "yyy", "www", "0is", "&=laughs", ",", "+<"]
UNSAID += ["&=points:sink", "&*INV:mhm_yes", "\x15120_4500\x15", "&{l=laughs", "&}l=laughs", "#"]
CODES = ["[/]", "[//]", "[///]", "[/-]", "[: fell down]", "[* m:=ed]", "[?]", "[=! whispers]"]
CODES += ["[>]", "[<1]", "[% to <the> nurse]", "[=? a boy]", "[!]", "[^c]", "[e]"]
ENDINGS = ["", ".", "?", "!", "+...", "+..?", "+/.", "+//?", '+"/.', '+".', ". [+ exc]", "+!?"]

# Each strategy gives a pair: how it is written, and the words that were said.
WORD = st.one_of(
    st.builds(lambda form, word: (form.format(word), [word]), st.sampled_from(FORMS), WORDS),
    st.builds(lambda a, join, b: (a + join + b, [a, b]), WORDS, st.sampled_from("+_"), WORDS),
    st.sampled_from([("(be)cause", ["because"]), ("goin(g)", ["going"]), ("sau:cer", ["saucer"])]),
)


def in_a_row(items):
    return " ".join(written for written, _ in items), [
        word for _, spoken in items for word in spoken
    ]


def coded(scopes):
    return st.one_of(
        st.builds(lambda s, code: (f"{s[0]} {code}", s[1]), scopes, st.sampled_from(CODES)),
        st.builds(lambda s, n: (f"{s[0]} [x {n}]", s[1] * n), scopes, st.integers(2, 3)),
    )


def grouped(items):
    group = st.lists(items, min_size=1, max_size=3).map(in_a_row)
    return coded(group.map(lambda pair: (f"<{pair[0]}>", pair[1])))


SIMPLE = WORD | coded(WORD) | st.sampled_from(UNSAID).map(lambda code: (code, []))
ITEM = SIMPLE | grouped(SIMPLE | grouped(SIMPLE))


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(ITEM, max_size=8).map(in_a_row), st.sampled_from(ENDINGS))
def test_composed_utterances_give_back_their_words(utterance, ending):
    written, spoken = utterance
    assert folded_words(as_spoken(Turn(f"{written} {ending}")).text) == folded_words(
        " ".join(spoken)
    )


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("well \u2021 Mum dries , I think +...", "well, Mum dries, I think..."),
        ("the boy , xxx .", "the boy."),
        ("xxx , &=coughs .", ""),
        ("no [x 2] &=laughs [x 3] !", "no no!"),
        ("\u21abb-b\u21abboy .", "b-b boy."),
        ("it fell. [+ gram] \u202210_20\u2022", "it fell."),
        ("it 00goes \u230a2 at 10:30 \u230b2 .", "it at 10:30."),
        ("妈妈 呢 \uff1f", "妈妈 呢?"),
        ("[- spa] la niña +/.", "la niña."),
    ],
)
def test_case_and_punctuation_are_kept(written, spoken):
    assert as_spoken(Turn(written)).text == spoken


GEMS = """\
@Begin
*PAR:\tbefore .
@Bg:\tCookie_Theft
*PAR:\tinside .
@Bg:\taside
*PAR:\tnested .
@Eg:\taside
@Eg:\tCookie_Theft
*PAR:\tbetween .
@G:\tCat
*PAR:\tpurring .
@End
"""


@pytest.mark.parametrize(
    ("gem", "text"),
    [
        (None, "inside. nested."),
        ("cat", "purring."),
        ("", "before. inside. nested. between. purring."),
    ],
)
def test_gems(lab, gem, text):
    assert lab.texts({"a.cha": GEMS}, gem=gem) == {"a": text}


def test_a_task_without_a_gem_reads_the_whole_file(lab):
    lab.use_written_task()
    assert lab.texts({"a.cha": GEMS})["a"].startswith("before.")


def test_hand_edited_lines(lab):
    chat = "*par : one\nwrapped .\n%mor:\tn|one\n\tv|wrap\n\n"
    chat += "  *INV: yes .\n*PAR two .\nPAR: three .\n@End"
    assert lab.texts({"a.cha": chat}) == {"a": "one wrapped. two. three."}


def test_the_declared_role_outranks_the_amount_of_talk(lab):
    chat = "@Participants:\tJOE Joe Participant, ANN Investigator\n*ANN:\ta b c .\n*JOE:\tcups ."
    assert lab.texts({"a.cha": chat}) == {"a": "cups."}
    assert lab.texts(speaker="investigator") == {"a": "a b c."}


def test_an_unclosed_code_is_refused_by_line_without_its_words(lab):
    message = lab.refusal({"a.cha": "@Begin\n*PAR:\tthe secret [: boy falls ."})
    assert "a.cha" in message and "line 2" in message and "secret" not in message


def test_chat_codes_in_a_table_are_read_as_in_a_chat_file(lab):
    table = "id,text\na,&-uh <the boy> [//] the lad (.) falls [x 2] .\n"
    assert lab.texts({"t.csv": table}) == {"a": "uh the boy the lad falls falls."}
