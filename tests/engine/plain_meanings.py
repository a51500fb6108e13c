"""What `word_vectors.py` and `likeness.py` compute, with strings and floating-point vectors."""

import numpy as np


def unit(vector, least=1e-9):
    return vector / max(np.linalg.norm(vector), least)


def pieces(text, known):
    """Each piece of a cleaned text that is `known`, and whether it is sound."""
    for word in text[:1024].split():
        rest, longest = f" {word}", 4 if word[0] in "中文" else 20
        if known(rest):
            yield rest, True
            continue
        while rest:
            piece = next(filter(known, (rest[:size] for size in range(longest, 0, -1))), None)
            if piece:
                yield piece, len(piece.strip()) >= 4 or word[0] in "банк中文"
            rest = rest[len(piece or " ") :]


def meaning(text, vector_of):
    """`vector_of` gives None for a piece that the table lacks."""
    found = list(pieces(text, lambda piece: vector_of(piece) is not None))
    total = sum((vector_of(piece) for piece, _ in found), np.zeros(128))
    sound = sum(len(piece.strip()) for piece, is_sound in found if is_sound)
    trust = np.clip((sound / max(len(text[:1024].replace(" ", "")), 1) - 0.3) / 0.3, 0, 1)
    return np.clip(256 * trust * unit(total, 2048), -127, 127)


def likeness(examples, names, asked):
    """From the meanings of each label's examples: the closeness and the leaning of each asked meaning."""

    def centres(name_weight):
        sums = [own.sum(axis=0) + name_weight * name for own, name in zip(examples, names, strict=True)]
        return np.array(
            [unit(total, 0.7 * 256 * len(own) ** 0.5) for total, own in zip(sums, examples, strict=True)]
        )

    cosines, is_own = centres(0) @ names.T / 256, np.eye(len(names), dtype=bool)
    found = centres(2 * np.clip((cosines[is_own].mean() - cosines[~is_own].mean()) / 0.08, 0, 1))
    shared = unit(found.sum(axis=0))
    differences = np.array([unit(centre - centre @ shared * shared, 0.4) for centre in found])
    return asked @ found.T / 256, asked @ differences.T / 256
