"""One model-written interview, to be spelt in any tool's way."""

ASKED, FIRST = "Tell me what you see.", "Um the lad is up on a stool."
PROMPTED, SECOND = "Anything else?", "And the the basin is brimming over."
SAID = f"{FIRST} {SECOND}"
OTHERS = "The jar has lost its lid."

# Speaker 1 is the participant.
TURNS = [
    (0, ASKED, 0.0, 2.0),
    (1, FIRST, 3.0, 7.0),
    (0, PROMPTED, 7.5, 8.5),
    (1, SECOND, 9.0, 16.0),
]
WORDS = [
    (who, word, start + n * step, start + (n + 1) * step)
    for who, text, start, end in TURNS
    for step in [(end - start) / len(text.split())]
    for n, word in enumerate(text.split())
]
ROLES = ("Interviewer", "Participant")


def words_within(start, end):
    return [word for word in WORDS if start <= word[2] < end]


def spelt(form, names=ROLES, above="", below="", turns=TURNS, between="\n"):
    """`{a}` and `{b}` are a turn's start and end in seconds, and `{A}` and `{B}` on a clock."""
    lines = (
        form.format(
            name=names[who],
            who=who,
            text=text,
            n=n,
            a=start,
            b=end,
            s=int(start),
            a_ms=int(1000 * start),
            b_ms=int(1000 * end),
            A=f"00:00:{start:06.3f}",
            B=f"00:00:{end:06.3f}",
        )
        for n, (who, text, start, end) in enumerate(turns, 1)
    )
    return f"{above}{between.join(lines)}\n{below}"


def alone(form, **options):
    """As a recogniser writes it that hears only the participant."""
    return spelt(form, turns=TURNS[1::2], **options)
