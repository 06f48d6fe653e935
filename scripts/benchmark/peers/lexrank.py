"""sumy's LexRank: prints a tenth of the sentences of each English JSON transcript in the folder that is given."""

import json
import re
import sys
from pathlib import Path
from types import SimpleNamespace

from sumy.models.dom import ObjectDocumentModel, Paragraph, Sentence
from sumy.nlp.stemmers import Stemmer
from sumy.summarizers.lex_rank import LexRankSummarizer
from sumy.utils import get_stop_words

TOKENIZER = SimpleNamespace(to_words=re.compile(r"[\w']+").findall)  # sumy's would need NLTK's data downloaded


def main(folder: Path) -> None:
    lexrank = LexRankSummarizer(Stemmer("english"))
    lexrank.stop_words = get_stop_words("english")
    for path in sorted(folder.glob("*.json")):
        sentences = [Sentence(sentence["text"], TOKENIZER) for sentence in json.loads(path.read_bytes())["sentences"]]
        print(*lexrank(ObjectDocumentModel([Paragraph(sentences)]), "10%"), sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
