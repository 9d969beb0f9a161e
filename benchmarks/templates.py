"""Tries every chat template in a folder, such as models/templates in llama.cpp's source.

For each it prints what comes between the text and the answer cue, or why it is refused. It also
checks the prompts, which are filled in around markers, against the template run on the words.
"""

import argparse
from pathlib import Path

from deltaknn_cli.core.conversation import Chat, WorkedExample
from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.engines.chat_format import ChatFormatter, TemplateRefusalError
from deltaknn_cli.engines.llama.template import renderer

TARGET = ' the "stool" tips & he\'s <falling>,\nnaïvely'
SHOWN = (WorkedExample("Text: one", "Answer: A"), WorkedExample("Text: two", "Answer: B"))


def verdict(source):
    apply = renderer(source, "<s>", "</s>")
    formatter = ChatFormatter(apply)
    for layout in ("system", "turns"):
        chat = Chat("Say who spoke.", SHOWN, "Text:", TARGET, layout)
        before, _, opening = formatter.render(chat).partition(TARGET)
        try:
            direct = apply([message._asdict() for message in chat.messages])
        except TemplateRefusalError:
            continue
        if chat.background in direct and not direct.startswith(before + TARGET):
            return f"DIFFERS in the {layout} layout"
    return repr(opening)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for path in sorted(parser.parse_args().folder.glob("*.jinja")):
        try:
            print(f"{path.stem:52}{verdict(path.read_text(encoding='utf-8'))}")
        except (TemplateRefusalError, DeltaKnnError) as refusal:
            print(f"{path.stem:52}REFUSED: {refusal}")


if __name__ == "__main__":
    main()
