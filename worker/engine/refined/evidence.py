"""What each n-gram and word piece of one text adds to a label's lead over its rival, in merits of n-grams."""

import numpy as np

from worker.engine.cleaning import Cleaned
from worker.engine.compiled import U8, U32, brief_kernel, signed
from worker.engine.method import Evidence
from worker.engine.refined import ngrams, word_vectors
from worker.engine.refined.likeness import CENTRE_LENGTH, Directions
from worker.engine.refined.ngrams import Recipe
from worker.engine.refined.rows import Rows, reference_of
from worker.engine.refined.scoring import factor_of, votes_for
from worker.engine.refined.weights import FRESH, Weights


def evidence_of(
    text: Cleaned, label: int, rival: int, weights: Weights, recipe: Recipe, directions: Directions
) -> Evidence:
    parts = [_of_ngrams(text, label, rival, weights, recipe)]
    if directions.mix:
        parts.append(_of_pieces(text, label, rival, directions))
    return Evidence._make(map(np.concatenate, zip(*parts, strict=True)))


def _of_ngrams(text: Cleaned, label: int, rival: int, weights: Weights, recipe: Recipe) -> Evidence:
    spans = ngrams.locate(text, recipe)
    votes = votes_for(weights.rows, spans.keys, weights.backgrounds + label)
    if rival >= 0:
        votes -= votes_for(weights.rows, spans.keys, weights.backgrounds + rival)
    # An n-gram's repeats share its amount.
    keys, amounts, _ = ngrams.extract(text, recipe)
    _, distinct, repeats = np.unique(spans.keys, return_inverse=True, return_counts=True)
    shares = (
        amounts[np.argsort(keys)] / repeats / (FRESH * weights.unit * _length(weights.rows, keys, amounts))
    )
    return Evidence(spans.starts, spans.ends, votes * shares[distinct])


def _of_pieces(text: Cleaned, label: int, rival: int, directions: Directions) -> Evidence:
    centres = directions.centres / CENTRE_LENGTH
    differences = (centres[:-1] - np.outer(directions.alongs, centres[-1])) * directions.stretches[:, None]
    lead = differences[label] - (differences[rival] if rival >= 0 else 0)
    references, starts, ends, _ = word_vectors.pieces_of(text, word_vectors.table())
    vectors = word_vectors.vectors_of(references)
    trust = np.linalg.norm(word_vectors.meanings_of(text)) / word_vectors.FULL_LENGTH
    scale = directions.mix * trust / max(float(np.linalg.norm(vectors.sum(axis=0))), 1)
    return Evidence(starts, ends, vectors @ lead * scale)


@brief_kernel
def _length(rows: Rows, keys: U32, amounts: U8) -> float:
    """As `add_up` measures it."""
    squares = 0
    for i in range(len(keys)):
        header = signed(rows.cells[reference_of(rows.buckets, signed(keys[i])) >> 1])
        squares += factor_of(header, amounts[i]) ** 2
    return float(np.sqrt(max(squares, 1)))
