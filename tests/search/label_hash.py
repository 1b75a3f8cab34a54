"""The hash that GiST keys store, so that tests can choose labels that collide."""

import itertools


def hash_label(key):
    """Key::hash() of src/labels/match_key.h."""
    state = 0x811C9DC5
    for byte in key.encode():
        state = (state ^ byte) * 0x01000193 % 2**32
    state = (state ^ state >> 16) * 0x85EBCA6B % 2**32
    state = (state ^ state >> 13) * 0xC2B2AE35 % 2**32
    return state ^ state >> 16


def find_colliding_labels(count):
    """Labels whose hashes share the 16 bits that a summary keeps."""
    by_hash = {}
    for label in (f"w{number}" for number in itertools.count()):
        group = by_hash.setdefault(hash_label(label) & 0xFFFF, [])
        group.append(label)
        if len(group) == count:
            return group
