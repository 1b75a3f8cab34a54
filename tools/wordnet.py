"""Reads the nouns of a WordNet 3.0 database. The file format is described in wndb(5WN)."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path


class Topic(IntEnum):
    """Some of the lexicographers' files, which sort senses by topic: see lexnames(5WN)."""

    ACT = 4
    ANIMAL = 5
    ARTIFACT = 6
    FOOD = 13
    NATURAL_OBJECT = 17
    PERSON = 18
    PLANT = 20


@dataclass(eq=False)
class Sense:
    """A synset: one meaning, and its words, the most usual first."""

    topic: int
    words: list[str]
    definition: str
    hypernyms: list["Sense"] = field(default_factory=list)
    holonyms: list["Sense"] = field(default_factory=list)  # the senses that it is a part of

    def get_lineage(self) -> set["Sense"]:
        """This sense and everything that it is a kind of."""
        return {self}.union(*(hypernym.get_lineage() for hypernym in self.hypernyms))


class Nouns:
    def __init__(self, directory: Path) -> None:
        self.license_lines: list[str] = []
        self.by_offset: dict[str, Sense] = {}
        pointers: dict[Sense, list[str]] = {}
        for line in (directory / "data.noun").read_text().splitlines():
            if line.startswith(" "):
                self.license_lines.append(line.strip().partition(" ")[2])
                continue
            record, _, gloss = line.partition(" | ")
            offset, topic, _, word_count, *rest = record.split()
            words_end = 2 * int(word_count, 16)
            words = [word.replace("_", " ") for word in rest[:words_end:2]]
            sense = self.by_offset[offset] = Sense(int(topic), words, gloss.partition('; "')[0])
            pointers[sense] = rest[words_end + 1 :]
        for sense, fields in pointers.items():
            for pointer_type, target in zip(fields[::4], fields[1::4], strict=True):
                if pointer_type in ("@", "@i"):
                    sense.hypernyms.append(self.by_offset[target])
                elif pointer_type == "#p":
                    sense.holonyms.append(self.by_offset[target])
        self._by_word = dict(self._read_index(directory / "index.noun"))

    def _read_index(self, path: Path) -> Iterator[tuple[str, list[Sense]]]:
        for line in path.read_text().splitlines():
            if not line.startswith(" "):
                word, _, count, *rest = line.split()
                yield word, [self.by_offset[offset] for offset in rest[-int(count) :]]

    def get_senses(self, word: str) -> list[Sense]:
        """The meanings of a word, the most frequent first."""
        return self._by_word[word.lower().replace(" ", "_")]

    def find_sense(self, name: str) -> Sense:
        """Looks up `sea_lion`, or `seal.9` for the ninth meaning of that word."""
        word, _, number = name.partition(".")
        return self.get_senses(word)[int(number or 1) - 1]
