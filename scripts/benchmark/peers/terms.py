"""Key terms by YAKE, or for Chinese by jieba's TF-IDF, both with their default settings.

Arguments: the language, and the number of terms. Reads a JSON list of texts, and prints a JSON list of their terms.
"""

import json
import sys

from jieba.analyse import extract_tags
from yake import KeywordExtractor


def main(language: str, count: int) -> None:
    texts = json.load(sys.stdin)
    if language == "zh":
        terms = [extract_tags(text, topK=count) for text in texts]
    else:
        extractor = KeywordExtractor(lan=language, top=count)
        terms = [[term for term, _ in extractor.extract_keywords(text)] for text in texts]
    json.dump(terms, sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
