#!/usr/bin/env python3
"""Generates models/imagenet.tsv: the labels that each of ImageNet's 21,841 classes counts towards.

Needs WordNet 3.0 (Debian's wordnet-base) and timm, which lists the classes in the network's order.
The choices that no rule can make are in imagenet_words.toml.
"""

import argparse
import re
from collections import Counter
from importlib.metadata import distribution
from pathlib import Path

import tomllib
from wordnet import Nouns, Sense, Topic

TOOLS = Path(__file__).parent
CLASS_LIST = "timm/data/_info/imagenet22k_synsets.txt"

# Most groups of this many classes or more are abstractions or a taxonomist's terms.
BROAD_GROUP_SIZE = 5
# Other topics are shapes, colors, quantities, anatomy and the like.
VISUAL_TOPICS = set(Topic) - {Topic.PERSON}
# In these, words have many meanings, and groups that ImageNet left out are mostly abstractions.
AMBIGUOUS_TOPICS = {Topic.ACT, Topic.ARTIFACT, Topic.NATURAL_OBJECT}
MAX_SENSE_RANK = 3
TAXONOMIC_GROUP = re.compile(r"(id|oid|iform|ine|ous|ean|ian|ate|phyte|cete|pod|saur|opteron)\b")
LATIN_RANK = re.compile(r"(genus|family|order|suborder|class) ")
FLOWERS = re.compile(r"\b(flowers?|blooms?|blossoms?|flowering|flowered)\b")
INCONSPICUOUS_FLOWERS = re.compile(r"\b(inconspicuous|insignificant|minute|tiny|greenish)\b")


class Vocabulary:
    def __init__(self, nouns: Nouns, classes: list[Sense], overrides_path: Path) -> None:
        self.nouns = nouns
        word_lists = tomllib.loads(overrides_path.read_text())
        self.people = self.find_senses(word_lists["people"])
        self.unnamed = self.find_senses(word_lists["unnamed"])
        self.silent = self.find_senses(word_lists["silent"])
        self.offensive = re.compile(
            r"\b({})\b".format("|".join(word_lists["offensive"].split()).replace("_", " ")), re.I
        )
        self.classes = set(classes)
        self.class_counts = Counter(group for sense in classes for group in sense.get_lineage())
        self.everyday: dict[Sense, str] = {
            nouns.find_sense(name): name.partition(".")[0].replace("_", " ")
            for names in word_lists["everyday"].values()
            for name in names.split()
        }
        self.redefined = {
            word: self.parse_scope(names) for word, names in word_lists["redefined"].items()
        }
        self.shown_by = {
            word: self.parse_scope(names) for word, names in word_lists["shown_by"].items()
        }
        self.common_words = {*self.everyday.values(), *self.redefined}
        self.known_by_parts = self.find_senses(word_lists["known_by_parts"])
        self.garden_plants = self.find_senses("vascular_plant")
        self.other_plants = self.find_senses("tree gramineous_plant succulent")
        self.check_that_senses_are_used()

    def find_senses(self, names: str) -> set[Sense]:
        return {self.nouns.find_sense(name) for name in names.split()}

    def parse_scope(self, names: str) -> dict[Sense, bool]:
        """Whether each sense, with all its kinds, is inside a word's meaning or outside it."""
        return {self.nouns.find_sense(name.lstrip("-")): name[0] != "-" for name in names.split()}

    def check_that_senses_are_used(self) -> None:
        """A wrong sense number would otherwise go unnoticed."""
        listed = set(self.everyday).union(
            self.people,
            self.unnamed,
            self.silent,
            *self.redefined.values(),
            *self.shown_by.values(),
        )
        if unused := sorted(sense.words[0] for sense in listed if not self.class_counts[sense]):
            raise SystemExit(f"no class is a kind of these senses: {', '.join(unused)}")

    def get_labels(self, sense: Sense) -> list[str]:
        """Everything that an image of this class shows. A label may be repeated."""
        lineage = sense.get_lineage()
        if lineage & self.people:
            return ["person"]
        if lineage & self.silent:
            return []
        if sense.topic == Topic.PERSON:
            return ["person"]
        groups = sorted(lineage, key=lambda group: (self.class_counts[group], group.words))
        labels = [name for group in groups if (name := self.get_own_label(group))]
        for word, scope in [*self.redefined.items(), *self.shown_by.items()]:
            if next((scope[group] for group in groups if group in scope), False):
                labels.append(word)
        if self.is_known_by_its_flowers(sense):
            labels.append("flower")
        for group in groups:
            if self.class_counts[group] < BROAD_GROUP_SIZE:
                labels += sorted(self.get_holonym_labels(group))
        return labels

    def get_holonym_labels(self, part: Sense) -> set[str]:
        """An image of a fuselage shows an airplane. One of a windshield only shows a vehicle."""
        candidates = [
            set(self.get_labels(holonym)) & self.common_words
            if holonym.get_lineage() & self.known_by_parts
            else self.get_holonym_labels(holonym)
            for holonym in part.holonyms
        ]
        return set.intersection(*candidates) if candidates else set()

    def get_own_label(self, sense: Sense) -> str | None:
        """The sense's own label, if it deserves one."""
        if sense in self.everyday:
            return self.everyday[sense]
        classes = self.class_counts[sense]
        if classes >= BROAD_GROUP_SIZE or sense.topic not in VISUAL_TOPICS or sense in self.unnamed:
            return None
        if sense.topic in AMBIGUOUS_TOPICS and sense not in self.classes:
            return None
        words = [
            word
            for word in sense.words
            if not self.offensive.search(word) and not LATIN_RANK.match(word)
        ]
        if not words or classes > 1 and self.is_taxonomic(sense, words[0]):
            return None
        word = self.choose_unambiguous_word(sense, words)
        is_common_sense = sense in self.nouns.get_senses(word)[:MAX_SENSE_RANK]
        is_ambiguous = sense.topic in AMBIGUOUS_TOPICS and not is_common_sense
        if word.lower() in self.redefined or is_ambiguous:
            return None
        return word

    @staticmethod
    def is_taxonomic(sense: Sense, word: str) -> bool:
        """`lycaenid`, but not `squid`: the short words with these endings are ordinary ones."""
        return sense.topic in (Topic.ANIMAL, Topic.PLANT) and any(
            len(part) > 6 and TAXONOMIC_GROUP.search(part) for part in word.split()
        )

    def choose_unambiguous_word(self, sense: Sense, words: list[str]) -> str:
        """The usual word, spelled out if it usually means something else: `computer mouse`."""
        default_word = words[0]
        visual_senses = (
            other for other in self.nouns.get_senses(default_word) if self.class_counts[other]
        )
        if next(visual_senses, sense) is sense:
            return default_word
        return next(
            (word for word in words[1:] if default_word.lower() in word.lower()), default_word
        )

    def is_known_by_its_flowers(self, sense: Sense) -> bool:
        """WordNet files roses under shrubs and tulips under bulbs, but their definitions tell."""
        lineage = sense.get_lineage()
        return bool(
            lineage & self.garden_plants
            and not lineage & self.other_plants
            and FLOWERS.search(sense.definition)
            and not INCONSPICUOUS_FLOWERS.search(sense.definition)
        )


def merge_spellings(rows: list[list[str]]) -> list[list[str]]:
    """Labels match without regard to case, so `Turkey` and `turkey` are one: the lower-case one."""
    spelling = {label.lower(): label for label in sorted({label for row in rows for label in row})}
    return [list(dict.fromkeys(spelling[label.lower()] for label in row)) for row in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wordnet", type=Path, default=Path("/usr/share/wordnet"))
    parser.add_argument("--output", type=Path, default=TOOLS.parent / "models/imagenet.tsv")
    arguments = parser.parse_args()

    nouns = Nouns(arguments.wordnet)
    class_ids = distribution("timm").locate_file(CLASS_LIST).read_text().split()
    classes = [nouns.by_offset[class_id.removeprefix("n")] for class_id in class_ids]
    vocabulary = Vocabulary(nouns, classes, TOOLS / "imagenet_words.toml")
    rows = merge_spellings([vocabulary.get_labels(sense) for sense in classes])

    notice = [
        "Generated by tools/imagenet_table.py. One line for each output of the network, in order:",
        "its WordNet id, then the labels that it counts towards. Derived from WordNet:",
        "",
        *nouns.license_lines,
    ]
    lines = [f"# {line}".rstrip() for line in notice]
    lines += ["\t".join([class_id, *row]) for class_id, row in zip(class_ids, rows, strict=True)]
    arguments.output.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
