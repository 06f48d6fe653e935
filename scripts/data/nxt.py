"""The NITE XML Toolkit (NXT) format, in which AMI and ICSI are annotated.

Each layer of annotation is a file. An element refers to elements of another layer by `nite:child` links, whose `href`
is either `FILE#id(ID)` or the range `FILE#id(FIRST)..id(LAST)`.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from scripts.data.sources import parsing

NITE_ID = "{http://nite.sourceforge.net/}id"
NITE_CHILD = "{http://nite.sourceforge.net/}child"


def read_xml(path: Path) -> Element:
    with parsing(path):
        return ElementTree.parse(path).getroot()


class Layer:
    """The top-level elements of some NXT files, as the targets of links. NXT's ids are unique in a corpus."""

    def __init__(self, roots: Iterable[Element]) -> None:
        self._elements = [element for root in roots for element in root]
        self._index = {element.get(NITE_ID): i for i, element in enumerate(self._elements)}

    def linked_from(self, parent: Element) -> list[Element]:
        """The elements that the links inside `parent` refer to. An unknown id raises KeyError."""
        targets = []
        for link in parent.iter(NITE_CHILD):
            ids = re.findall(r"id\((.+?)\)", link.attrib["href"])
            targets += self._elements[self._index[ids[0]] : self._index[ids[-1]] + 1]
        return targets


def element_times(elements: Iterable[Element]) -> list[float]:
    """All the start and end times that the elements give. Some words have none, or empty ones."""
    return [float(time) for element in elements for key in ("starttime", "endtime") if (time := element.get(key))]


def written_words(elements: Iterable[Element]) -> str:
    """The words and punctuation marks, without the other events such as laughs."""
    return " ".join(element.text.strip() for element in elements if element.tag == "w" and element.text)
