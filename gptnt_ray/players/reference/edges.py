"""Talk about the bomb's edges: what the Defuser says of them, and what the Expert hears and asks."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from gptnt_ray.players.reference.orders import CONDITION, is_question
from gptnt_ray.players.reference.words import NEGATION, Message, any_of, every, find, find_all, is_only, value, without
from gptnt_ray.rules.conditions import Edgework, Facts, RuleT
from gptnt_ray.rules.manual.module_pages import PORT_LOOKS
from gptnt_ray.rules.tables import EdgeworkRules

T = TypeVar("T")


class UnclearError(Exception):
    """Something is missing or ambiguous. Its text is the question to ask."""


_REPORT = re.compile(
    r"The serial number is (\w{6})\. Batteries: (\d{1,3})\. Lit indicators: (.*?)\. Port plates: (.*?)\.", re.ASCII
)
_EMPTY_PLATE = "an empty one"
_SUBJECTS = (
    "serial(?! port)|vowels?|odd|even",
    "battery",
    "indicator|snd|clr|car|ind|frq|sig|nsa|msa|trn|bob|frk",
    "port|plates?|parallel|dvi|ps/?2|rj-?45|rca",
)
_ALL_EDGES = "edges?|edgework|sides|widgets"


def _sentences(edgework: Edgework) -> list[str]:
    plates = "; ".join(f"one with {' and '.join(ports)}" if ports else _EMPTY_PLATE for ports in edgework.port_plates)
    return [
        f"The serial number is {edgework.serial}.",
        f"Batteries: {edgework.batteries}.",
        f"Lit indicators: {', '.join(edgework.lit_indicators) or 'none'}.",
        f"Port plates: {plates or 'none'}.",
    ]


def describe_edges(edgework: Edgework) -> str:
    """Put the bomb's edges into words."""
    return " ".join(_sentences(edgework))


def edges_asked_for(message: Message) -> list[int]:
    """List the sentences of `describe_edges` that a question or a condition calls for."""
    words = message.words
    if not (is_question(words) or find(f"{CONDITION}|when", words) or is_only("|".join(_SUBJECTS) + "|number", words)):
        return []
    asked = [number for number, subject in enumerate(_SUBJECTS) if find(subject, words)]
    return asked or (list(range(len(_SUBJECTS))) if find(_ALL_EDGES, words) else [])


def answer_on_edges(message: Message, edgework: Edgework) -> str:
    """Say what a message asks of the edges, which may be nothing."""
    return " ".join(_sentences(edgework)[number] for number in edges_asked_for(message))


_PORT_WORDS = {
    "Serial": "(?:serial|teal) port",
    "Parallel": "parallel|pink port",
    "DVI-D": "dvi(?: ?d)?",
    "PS/2": "ps[ /-]?2",
    "RJ-45": "rj[ -]?45|ethernet",
    "Stereo RCA": "(?:stereo )?rca|stereo",
}
_SERIAL_QUESTION = 'What is the serial number? It is on one of the bomb\'s edges, and looks like "AB3CD4".'
_QUESTIONS = {
    "serial": _SERIAL_QUESTION,
    "odd": _SERIAL_QUESTION,
    "letter": _SERIAL_QUESTION,
    "vowel": _SERIAL_QUESTION,
    "batteries": 'How many batteries are on all four edges together? Say a number, like "2".',
    "empty": "Does any edge have a grey port plate with no ports on it? Yes or no.",
    "indicators": 'Which indicators on the edges are lit? Say "lit FRK and CAR", or "no lit indicators".',
    "ports": 'Which ports are on the edges? Say "parallel port and DVI", or "no ports".',
}
_LIT, _UNLIT = "lit|on(?! the)|(?<=is )white", "unlit|off|dark|(?<=is )black|no lit|no|not there|missing"
_LINK = r"(?:[ :,]+(?:is|are|indicator|light|says|which|that|but|it|with|label|an?|the|port))*[ :]+"
_UNSURE = "not sure|not know|no idea|maybe|might|where"
_PARTIAL = "another|more|other|also|least|than|each|holders?|packs?|sorry|actually|side|edge|top|bottom|back|far|yet"
_CHAT = "is|are|there|see|have|has|got|count|total|all|together|altogether|number|digit|them|think|found|bomb"


class KnownEdges:
    """What the Expert has been told of the edges. It asks for a fact only when a rule turns on it."""

    def __init__(self, rules: EdgeworkRules) -> None:
        self._rules = rules
        self._facts: dict[str, Any] = {}
        """By subject: a key of `_QUESTIONS`, an indicator's label or a port's name."""
        self._reported: Edgework | None = None
        self._latest: list[str] = []
        self.asked = ""
        """The subject of the open question, to which a bare answer belongs."""

    def need(self, subject: str) -> Any:
        """Return a fact, or ask for it."""
        if subject in self._facts:
            return self._facts[subject]
        self.asked = subject
        if subject in self._rules.ports:
            looks = f" ({PORT_LOOKS[subject]})" if subject in PORT_LOOKS else ""
            raise UnclearError(f"Is there any {subject} port{looks} on the edges? Yes or no.")
        lit = f"Does any edge have an indicator marked {subject} whose lamp is lit (white)? Yes or no."
        raise UnclearError(_QUESTIONS.get(subject, lit))

    def whole(self) -> Edgework:
        """Return all of the edges, or ask for the next thing that is missing."""
        if self._reported:
            return self._reported
        serial, batteries, _, _, has_empty = map(self.need, ("serial", "batteries", "indicators", "ports", "empty"))
        lit = tuple(label for label in self._rules.indicator_labels if self._facts.get(label))
        plates = tuple((port,) for port in self._rules.ports if self._facts.get(port))
        return Edgework(serial, batteries, lit, (*plates, ()) if has_empty else plates)

    def decide(self, rules: Sequence[RuleT], outcome: Callable[[RuleT], T], **module: Any) -> T:
        """Return the outcome of the first rule that holds, or ask for a fact that can change it."""
        facts = Facts(Edgework(""), **module)
        possible: list[tuple[T, list[str]]] = []
        for rule in rules:
            verdicts = [self._verdict(test, facts) for test in rule.all]
            if False not in verdicts:
                possible.append((outcome(rule), [verdict for verdict in verdicts if isinstance(verdict, str)]))
                if not possible[-1][1]:
                    break
        for result, unknown in possible:
            if result != possible[-1][0]:
                self.need(unknown[0])
        return possible[-1][0]

    def _verdict(self, test: Any, facts: Facts) -> bool | str:
        """Say whether a test holds, or name the subject that it turns on."""
        named = {"serial_last_digit": "odd", "serial_starts_with_letter": "letter", "empty_port_plate": "empty"}
        subject: str = (named | {"battery_count": "batteries"}).get(test.test, "")
        if not (subject := subject or getattr(test, "label", "") or getattr(test, "port", "")):
            return bool(test.holds(facts))
        if subject not in self._facts:
            return subject
        if subject == "batteries":
            return bool(test.holds(Facts(Edgework("", self._facts[subject]))))
        return bool(self._facts[subject] == (getattr(test, "parity", "odd") == "odd"))

    def take_report(self, text: str) -> str:
        """Note the words of `describe_edges`, if the text has them, and return the rest of it."""
        if not (report := _REPORT.search(text)):
            return text
        serial, batteries, lit, plates = report.groups()
        labels = tuple(label for label in lit.split(", ") if label != "none")
        described = (plate.removeprefix("one with ") for plate in plates.split("; ") if plate != "none")
        ports = tuple(() if plate == _EMPTY_PLATE else tuple(plate.split(" and ")) for plate in described)
        self._reported = Edgework(serial, int(batteries), labels, ports)
        self._facts, self._latest = self._of_serial(serial) | {"batteries": int(batteries), "empty": () in ports}, []
        self._facts |= {label: label in labels for label in self._rules.indicator_labels}
        self._facts |= {port: any(port in plate for plate in ports) for port in self._rules.ports}
        return text.replace(report[0], "")

    def hear(self, message: Message) -> bool:
        """Note what a message says of the edges, take that out of its `words`, and say whether there was any."""
        words, told = message.words, dict[str, Any]()
        if find(_UNSURE, words) or not (self.asked or find("|".join(_SUBJECTS) + r"|digit|\w\w\d\w\w\d", words)):
            return False
        for read in (self._read_ports, self._read_serial, self._read_indicators, self._read_batteries):
            words = read(words, told)
        if self.asked and self.asked not in told and not (told and self.asked in ("odd", "letter", "vowel")):
            words = self._read_answer(words, told, is_alone=not told)
        message.words = words
        self._facts = {subject: fact for subject, fact in (self._facts | told).items() if fact is not None}
        self._reported = None if told else self._reported
        self._latest = list(told) or self._latest
        return bool(told)

    def forget_latest(self) -> None:
        """Forget what the latest message about the edges said, so that it is asked for again."""
        self._facts = {subject: fact for subject, fact in self._facts.items() if subject not in self._latest}

    def _of_serial(self, serial: str) -> dict[str, Any]:
        serial = serial.upper()
        has_vowel = any(vowel in serial for vowel in self._rules.vowels)
        return {"serial": serial, "odd": serial[-1] in "13579", "letter": serial[0].isalpha(), "vowel": has_vowel}

    def _read_serial(self, words: str, told: dict[str, Any]) -> str:
        name = "serial(?: number| no| code|#)?"
        is_expected = _QUESTIONS.get(self.asked) == _SERIAL_QUESTION or find("serial", words)
        # "AB3CD4", and where a serial number is expected also "a b 3 c d 4" or "ab3 cd4"
        whole = r"[a-z\d]{5}\d|(?:[a-z\d][ ,-]+){5}\d|\w\w\d[ -]\w\w\d" if is_expected else r"\w\w\d[a-z][a-z]\d"
        end = r"(?:ends (?:in|with|on)|last (?:digit|number|character)(?: (?:of|in|on) the {0})?(?: is|:)?|{0} is)"
        # "ends in a 4", or "the last digit is odd"
        last = rf"{end.format(name)}(?: an?| the)?(?: digit| number)? (\d|(?:not )?(?:odd|even))(?![ ,-]+\w\b)"
        first = r"(?:starts|begins) with (?:an? |the )?(letter|digit|number|\w)"  # "starts with a letter"
        vowel = r"(no |not )?vowels?"  # "no vowels"
        if serials := [serial for serial in every(whole, words) if re.search("[a-z]", serial)]:
            told |= self._of_serial(re.sub(r"\W", "", serials[-1]))
            words = words.replace(serials[-1], "")
        elif is_expected and (garbled := find(r"(?:\w[ ,-]+){3,}\w", words)) and find(r"\d\W+[a-z]", garbled[0]):
            words = words.replace(garbled[0], "")  # "a b 3 r d", whose letters would be read as colours
        elif ending := find(last, words):
            told["odd"] = ending[1] in ("odd", "not even", *"13579")
        if is_expected and "serial" not in told and (start := find(first, words)):
            told["letter"] = start[1] not in ("digit", "number", *"0123456789")
        if "serial" not in told and (said := find(vowel, words)) and not is_question(words):
            told["vowel"] = not said[1]
        return without(f"{last}|{vowel}|{name}", words)

    def _read_batteries(self, words: str, told: dict[str, Any]) -> str:
        kind = "(?:aa|double a|d(?: cell)?|big|small|large|single)"
        count = rf"(\d\d?|no|an?) (?:{kind} )*battery|battery(?: count)?(?: is|:| =)? (\d\d?|none)|(\d) (?:aa|d cell)"
        count += rf"|(?<=and )(\d|an?) {kind}(?: ones?)?(?! \w)"
        if not find("battery|aa", words):
            return words
        counts = [value(match) for match in find_all(count, words)]
        rest = without(rf"{count}|in \d (?:holders?|packs?)|^\W*(?:sorry|actually)|from the \w+", words)
        if find(_PARTIAL, rest) or (self.asked == "batteries" and not is_only(f"{_CHAT}|battery", rest)):
            told["batteries"] = None  # it may not be the total, which will be asked for
        elif counts:
            told["batteries"] = sum(int(n) if n.isdigit() else n in ("a", "an") for n in counts)
        return without(rf"{count}|in \d holders?", words)

    def _read_indicators(self, words: str, told: dict[str, Any]) -> str:
        label = f"(?:{any_of(self._rules.indicator_labels)})"
        labels, state = rf"{label}(?:(?:,| and| or) {label})*", f"{_UNLIT}|{_LIT}"
        each = rf"({state}){_LINK}({labels})|({labels}){_LINK}({state})(?! (?:lit )?(?:{label}(?! \w)|indicator))"
        none = (
            r"no (?:other )?(?:lit )?indicator|indicator(?: are lit| lit)?[: ]+none|(?:none|nothing) (?:is |are )?lit"
        )
        by_name = {name.lower(): name for name in self._rules.indicator_labels}
        for said in find_all(each, words):
            is_lit = (said[1] or said[4]) in ("lit", "on", "white")
            told |= {by_name[name]: is_lit for name in every(label, said[2] or said[3])}
            told |= {"indicators": True} if self.asked == "indicators" else {}
        if find(none, words) and (find("indicator", words) or self.asked in ("indicators", *by_name.values())):
            earlier = self._facts if find("other", words) else {}
            told |= {name: told.get(name, earlier.get(name, False)) for name in by_name.values()} | {"indicators": True}
            words = without(none, words)
        return without(each, words)

    def _read_ports(self, words: str, told: dict[str, Any]) -> str:
        names = {port: _PORT_WORDS.get(port, re.escape(port.lower())) for port in self._rules.ports}
        names["empty"] = "(?:empty|blank) (?:port )?plates?|plate (?:with|has) (?:no port|nothing)"
        port = "(?:{})(?: port)?".format("|".join(names.values()))
        each = rf"(no |not )?({port}(?: (?:or|nor) {port})*)((?: is|:)? (?:not|missing|none|no(?! \w)))?"
        if is_question(words):
            return words
        words = re.sub(
            r"\bserial(?= (?:and|or) parallel)|(?<=parallel and )serial\b(?! port| number)", "serial port", words
        )
        for said in find_all(each, words):
            named = (name for name, pattern in names.items() if find(pattern, said[2]))
            told |= dict.fromkeys(named, not (said[1] or said[3]))
            told |= {"ports": True} if self.asked == "ports" else {}
        words = without(each, words)
        if find(none := r"no (?:other )?port(?! plate)|port[: ]+none", words):
            earlier = self._facts if find("other", words) else {}
            told |= {name: told.get(name, earlier.get(name, False)) for name in self._rules.ports} | {"ports": True}
        return without(none, words)

    def _read_answer(self, words: str, told: dict[str, Any], *, is_alone: bool) -> str:
        """Read a bare answer to the open question."""
        if self.asked == "batteries":
            counts = every(r"\d\d?|none|no", words)
            if len(counts) == 1 and is_only(f"{counts[0]}|{_CHAT}", words):
                told["batteries"] = int(counts[0]) if counts[0].isdigit() else 0
        elif self.asked == "odd":
            if (parity := find("(?:not )?(?:odd|even)", words)) and is_only(f"{parity[0]}|{_CHAT}", words):
                told["odd"] = parity[0] in ("odd", "not even")
        elif self.asked in ("indicators", "ports"):
            if Message(words).yes_or_no is False:
                told[self.asked] = True
        elif _QUESTIONS.get(self.asked) != _SERIAL_QUESTION:
            plain = without("but|light|indicator|port|such|see|found|like", words)
            answer = Message(re.sub(r"\b(?:unlit|off|dark)\b", "no", re.sub(r"\blit\b", "yes", plain))).yes_or_no
            others = any_of(label for label in self._rules.indicator_labels if label != self.asked)
            if re.match(r"no, (?:only|just)\b", words):
                answer = False
            elif re.match(r"yes\b", words) and not find(f"{NEGATION}|but|{_UNLIT}|{others}", words) and is_alone:
                answer = True
            if answer is not None and (is_alone or not answer):
                told[self.asked] = answer
        is_bare_number = find(r"\d+", words) and is_only(rf"\d+|{_CHAT}", words)  # so it is not about the module
        return "" if self.asked in told or is_bare_number else words
