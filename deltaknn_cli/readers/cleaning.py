"""Keep what was said, and drop what a transcriber or recogniser put around it."""

import re
import unicodedata

from deltaknn_cli.readers.roles import Role, role_among_speakers

TIME = r"\d{1,2}:\d\d(?::\d\d)?(?:[.,]\d{1,3})?"

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-~])")
_INVISIBLE = re.compile(
    r"[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f"
    r"\xad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff\ud800-\udfff]"
)

_EVENT = (
    r"(?:laugh|chuckl|giggl|cough|sigh|sneez|sniff|sniffl|yawn|groan|gasp|grunt|mumbl|mutter"
    r"|whisper|paus|inhal|exhal|breath|nod|nodd|shrug|shrugg|smil|gestur|stutter|stammer)"
    r"(?:e|e?s|ed|ing|ter)?|points|pointing|cries|crying|hums|humming|sings|singing"
    r"|clear(?:s|ing)?(?: his| her)? throat|throat clear(?:ing)?|(?:phone|bell) ring(?:s|ing)"
    r"|inaudible|unintelligible|indistinct|indiscernible|unclear|cross[ -]?talk"
    r"|overlap(?:ping)?|silence|noises?|music|applause|blank audio|no speech|unk|sil|spn"
    r"|door (?:open|close|slam)s?|knock(?:s|ing)?|beep(?:s|ing)?|static|interruption|redacted"
    r"|hesitat(?:es|ion)|trails off|lip ?smack|smacks lips|swallows?|tuts"
    r"|end of (?:recording|audio)"
)
_MANNER = (
    r"long|short|brief|soft|loud|quiet|nervous|deep|background|vocali[sz]ed|both|\d[\d.]* ?\w*"
)
_PLACEHOLDER = re.compile(
    rf"(?:(?:{_MANNER}) )*(?P<event>{_EVENT})(?P<detail>[,:]?(?: [\w:.']+){{0,5}})\??"
)
_MARK = re.compile(rf"{TIME}(?: ?-+>? ?{TIME})?|\.{{1,3}}|\d+\.\d ?s?|\?+|x{{3,}}")
_ENCLOSED = re.compile(
    r"(?:\(\([^()]{1,60}\)\)|\([^()]{1,60}\)|\[[^\[\]]{1,60}\]|<[^<>]{1,60}>|\{[^{}]{1,60}\}"
    r"|\*[^*\s][^*]{0,30}\*)"
)
_UNINTELLIGIBLE = re.compile(r"(?<!\S)(?:xxx|yyy|www)(?=[.,?!]*(?:\s|$))", re.IGNORECASE)
_GAP = "\0"
_GAP_BEFORE_PUNCTUATION = re.compile(
    rf"(?:(?P<ended>[.?!])|,)? ?(?:{_GAP} ?){{1,9}}(?P<after>[,.?!]+)"
)
_APOSTROPHES = str.maketrans("\u2018\u2019\u02bc", "'''")


def without_escapes(text: str) -> str:
    return _ESCAPE.sub("", text)


def one_line(text: str) -> str:
    """Text that is safe to print, and the same however the file was saved."""
    visible = _INVISIBLE.sub("", without_escapes(text))
    return " ".join(unicodedata.normalize("NFC", visible).split())


def clean(text: str, spoken: bool) -> str:
    """In writing `xxx`, `(10:30)` and curly apostrophes are the author's own, so they stay."""
    text = _ENCLOSED.sub(lambda each: _GAP if _is_placeholder(each[0], spoken) else each[0], text)
    if spoken:
        text = _UNINTELLIGIBLE.sub(_GAP, text).translate(_APOSTROPHES)
    if _GAP in text:
        text = _GAP_BEFORE_PUNCTUATION.sub(_one_mark, text).replace(_GAP, " ")
    return " ".join(text.split())


def _one_mark(gap: re.Match[str]) -> str:
    """`a boy, [laughs].` ends as `a boy.`, and `a boy. [laughs].` does too."""
    if gap.start() == 0:
        return ""
    return gap["ended"] or gap["after"]


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+(?:'\w+)*", text.casefold())


def _is_placeholder(enclosed: str, spoken: bool) -> bool:
    inside = " ".join(enclosed.strip("()[]<>{}*").replace("_", " ").casefold().split())
    name, colon, _ = inside.partition(":")
    if spoken and colon and role_among_speakers(name) is Role.OTHER and len(name.split()) <= 2:
        return True
    if event := _PLACEHOLDER.fullmatch(inside):
        return spoken or (enclosed[0] in "[<" and not any(map(str.isalpha, event["detail"])))
    return spoken and bool(_MARK.fullmatch(inside))
