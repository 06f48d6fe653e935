"""Written English."""

from asr.language.base import SpeechMarkers, Writing


class EnglishWriting(Writing):
    code = "en"
    title_joiner = " and "
    markers = SpeechMarkers(
        openers=frozenset(
            "so now okay ok but well alright then and because let's let however next first today we i".split()
        ),
        strong_openers=frozenset("so now okay ok alright however".split()),
        closers=frozenset(["right", "okay"]),
        unfinished=frozenset(
            """the a an of to and or but in on at for with by from as is are was were be that which because so if my
            your our their its we i you're we're very more this these will can would have has um uh""".split()
        ),
        abbreviation=r"(?i:mr|mrs|ms|dr|prof|st|vs|fig|eq|cf|e\.g|i\.e|ph\.d)|[A-HJ-W](?:\.[A-Z])*",
        question=r"^\W*(?:what|why|how|is|are|do|does|can|could|would|when|where|which)\b",
        speaker_role=r"(?:professor|audience|student|instructor|lecturer|teacher|speaker)[\w ]{0,8}",
        sound="music|applause|laughter|inaudible",
    )
