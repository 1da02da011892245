"""Derive the guard's lexicon from WordNet 3.0.

    apt-get install wordnet-base wordnet-sense-index
    python scripts/build_guard_lexicon.py /usr/share/wordnet

`lexicon.py` in the guard describes the columns.
"""

import argparse
import gzip
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

OUTPUT = Path(__file__).parents[1] / "services/turnkeep_server/cache/guard/wordnet.tsv.gz"
FILES = {"n": "noun", "v": "verb", "a": "adj", "r": "adv"}
PART_OF_SENSE_TYPE = dict(zip("12345", "nvara", strict=True))
UNIT_OF_MEASUREMENT = "n13583724"
# WordNet's lexicographer files.
PLACE = 15
ABSTRACT = {4, 7, 9, 10, 11, 22, 26}  # act, attribute, cognition, message, event, process, state
NOUN_ENDINGS = ("ion", "ment", "al", "ance", "ence", "ness", "ity", "ery", "ure", "sis")


@dataclass
class Synset:
    topic: int
    words: list[str]
    # Symbol, target synset, and the numbers of the source and target words (0 for all).
    pointers: list[tuple[str, str, int, int]]


@dataclass
class Sense:
    synset: str
    rank: int
    uses: int

    @property
    def part(self) -> str:
        return self.synset[0]


def lines(path: Path) -> Iterator[list[str]]:
    for line in path.read_text(encoding="utf-8").splitlines():
        if not line.startswith(" "):
            yield line.split()


class WordNet:
    def __init__(self, folder: Path) -> None:
        self.synsets: dict[str, Synset] = {}
        self.senses: dict[str, list[Sense]] = defaultdict(list)
        self.irregular: dict[str, list[str]] = defaultdict(list)
        for part, name in FILES.items():
            for fields in lines(folder / f"data.{name}"):
                self.synsets[part + fields[0]] = self._synset(fields)
            if part in "nv":
                for form, base, *_ in lines(folder / f"{name}.exc"):
                    if form != base:
                        self.irregular[form].append(part + base)
        for key, offset, rank, uses in lines(folder / "index.sense"):
            word, code = key.split("%")
            sense = Sense(PART_OF_SENSE_TYPE[code[0]] + offset, int(rank), int(uses))
            self.senses[word].append(sense)

    @staticmethod
    def _synset(fields: list[str]) -> Synset:
        end = 4 + 2 * int(fields[3], 16)
        pointers = []
        for at in range(end + 1, end + 1 + 4 * int(fields[end]), 4):
            symbol, offset, part, ends = fields[at : at + 4]
            target = part.replace("s", "a") + offset
            pointers.append((symbol, target, int(ends[:2], 16), int(ends[2:], 16)))
        words = [word.split("(")[0] for word in fields[4:end:2]]
        return Synset(int(fields[1]), words, pointers)

    def weights(self, word: str) -> Counter[str]:
        """How much the word is used as each part of speech."""
        weights: Counter[str] = Counter()
        for sense in sorted(self.senses[word], key=lambda sense: "nvar".index(sense.part)):
            weights[sense.part] += 2 * sense.uses + 1
        return weights

    def first(self, word: str, part: str) -> Sense:
        return min((s for s in self.senses[word] if s.part == part), key=lambda s: s.rank)

    def is_proper(self, word: str, sense: Sense) -> bool:
        return word not in self.synsets[sense.synset].words

    def is_a(self, synset: str, ancestor: str) -> bool:
        parents = (target for symbol, target, *_ in self.synsets[synset].pointers if symbol == "@")
        return synset == ancestor or any(self.is_a(parent, ancestor) for parent in parents)

    def linked(self, word: str, sense: Sense, symbol: str) -> Iterator[tuple[str, str]]:
        synset = self.synsets[sense.synset]
        for kind, target, source, number in synset.pointers:
            if kind == symbol and source and synset.words[source - 1] == word:
                yield target[0], self.synsets[target].words[number - 1]


def tags(net: WordNet, word: str) -> str:
    senses, weights = net.senses[word], net.weights(word)
    main = net.first(word, weights.most_common(1)[0][0])
    proper = [sense for sense in senses if sense.part == "n" and net.is_proper(word, sense)]
    singulars = [base for base in (word[:-1], word[:-2]) if word.endswith("s") and base in net.senses]
    facts = {
        "o": any(1 < weights.total() > net.weights(base)["n"] / 15 for base in singulars[:1]),
        "c": any(sense.uses for sense in senses),
        "P": net.is_proper(word, main),
        "p": any(sense.uses or net.synsets[sense.synset].topic == PLACE for sense in proper),
        "u": net.is_a(main.synset, UNIT_OF_MEASUREMENT),
    }
    return "".join(tag for tag, holds in facts.items() if holds)


def root(net: WordNet, word: str) -> str:
    """The verb or adjective that the word merely restates: activation, importance, safely."""
    part = net.weights(word).most_common(1)[0][0]
    sense = net.first(word, part)
    if part == "r" and word.endswith("ly"):
        links = net.linked(word, sense, "\\")
    elif part == "n" and word.endswith(NOUN_ENDINGS):
        if net.synsets[sense.synset].topic not in ABSTRACT:
            return ""
        links = net.linked(word, sense, "+")
    else:
        return ""
    roots = [
        other
        for other_part, other in links
        if other_part in "va" and other != word and other[:3] == word[:3] and other.islower()
        if net.weights(other).most_common(1)[0][0] == other_part
    ]
    return min(roots, key=lambda other: (len(other), other), default="")


def rows(net: WordNet) -> Iterator[list[str]]:
    words = {word for word in net.senses if re.fullmatch("[a-z]+", word)}
    for word in sorted({*words, *filter(str.isalpha, net.irregular)}):
        bases = " ".join(net.irregular.get(word, ()))
        if word not in words:
            yield [word, "", "", "", "", bases]
            continue
        weights = net.weights(word)
        parts = "".join(
            part.upper() if 4 * weight >= weights.total() else part for part, weight in weights.most_common()
        )
        opposites = {other for s in net.senses[word] for _, other in net.linked(word, s, "!")}
        yield [
            word,
            parts,
            tags(net, word),
            " ".join(sorted(filter(str.isalpha, opposites))),
            root(net, word),
            bases,
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description="Derive the guard's lexicon from WordNet 3.0.")
    parser.add_argument("folder", type=Path, help="WordNet's database files")
    text = "".join("\t".join(row) + "\n" for row in rows(WordNet(parser.parse_args().folder)))
    OUTPUT.write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()
