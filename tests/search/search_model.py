"""Random label vectors and queries, and a reference implementation of the operators."""

import json
import random
import struct
from dataclasses import dataclass

from label_hash import find_colliding_labels


def round_to_float32(number):
    return struct.unpack("f", struct.pack("f", number))[0]


@dataclass
class Query:
    """A term if `operator` is None; otherwise "!", "&" or "|" applied to the operands."""

    operator: str | None = None
    operands: tuple = ()
    label: str = ""
    threshold: float = 0

    def __str__(self):
        if self.operator is None:
            return f'"{self.label}"' + (f":{self.threshold!r}" if self.threshold else "")
        if self.operator == "!":
            return f"!{self.operands[0]}"
        return "(" + f" {self.operator} ".join(map(str, self.operands)) + ")"

    def compute_score(self, vector, boolean=False):
        if self.operator is None:
            score = vector.get(self.label, 0)
            score = score if score >= self.threshold else 0
            return score > 0 if boolean else score
        scores = [operand.compute_score(vector, boolean) for operand in self.operands]
        if self.operator == "!":
            return 1 - scores[0]
        return min(scores) if self.operator == "&" else max(scores)


class Generator:
    """A few labels are common and most are rare. The commonest three share one hash."""

    def __init__(self, vocabulary_size):
        self.random = random.Random(vocabulary_size)
        self.labels = find_colliding_labels(3) + [
            f"é {number}" for number in range(vocabulary_size - 3)
        ]

    def generate_label(self):
        return self.labels[int((len(self.labels) + 1) ** self.random.random()) - 1]

    def generate_score(self):
        """Often 0, 1 or a round number, for ties with each other and with thresholds."""
        steps = self.random.choice([1, 10, 10, 10**9])
        return round_to_float32(self.random.randint(0, steps) / steps)

    def generate_vector(self):
        draw = self.random.random()
        if draw < 0.03:
            return None
        if draw < 0.04:
            size = min(len(self.labels), self.random.choice([100, 200, 400, 3000]))
            labels = self.random.sample(self.labels, size)
        else:
            labels = [self.generate_label() for _ in range(self.random.randint(0, 8))]
        return {label: self.generate_score() for label in labels}

    def format_vector(self, vector):
        """The vector's text form, with some labels in another spelling."""
        if vector is None:
            return None
        spellings = [str, str, str.upper]
        return json.dumps({self.random.choice(spellings)(x): s for x, s in vector.items()})

    def generate_query(self, depth=3):
        if depth == 0 or self.random.random() < 0.35:
            return Query(
                label=self.generate_label(),
                threshold=self.random.choice([0, self.generate_score()]),
            )
        operator = self.random.choice("!&|")
        count = 1 if operator == "!" else self.random.randint(2, 3)
        return Query(operator, tuple(self.generate_query(depth - 1) for _ in range(count)))


def compute_jaccard_distance(left, right):
    intersection = sum(min(score, right.get(label, 0)) for label, score in left.items())
    union = sum(left.values()) + sum(right.values()) - intersection
    return 1 - intersection / union if union else 0
