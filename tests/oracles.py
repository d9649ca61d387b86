"""Slow and obvious versions of the metrics, which share no code with the package."""

import itertools
import math
import os
from fractions import Fraction
from pathlib import Path

import numpy as np


def exact_auc(y, score, weight):
    rows = [(label, s, Fraction(w)) for label, s, w in zip(y, score, weight, strict=True)]
    wins = pairs = Fraction(0)
    for (a_label, a, a_weight), (b_label, b, b_weight) in itertools.product(rows, rows):
        if a_label and not b_label:
            pairs += a_weight * b_weight
            wins += a_weight * b_weight * (1 if a > b else Fraction(1, 2) if a == b else 0)
    return float(wins / pairs) if pairs else math.nan


def exact_average_precision(y, score, weight):
    rows = [(label, s, Fraction(w)) for label, s, w in zip(y, score, weight, strict=True)]
    total = Fraction(0)
    for label, threshold, mass in rows:
        if label and mass:
            chosen = [(other, w) for other, s, w in rows if s >= threshold]
            total += mass * sum(w for other, w in chosen if other) / sum(w for _, w in chosen)
    return float(total / sum(w for label, _, w in rows if label))


def exact_r2(true, pred, weight):
    rows = [tuple(map(Fraction, row)) for row in zip(true, pred, weight, strict=True)]
    mean = sum(w * t for t, _, w in rows) / sum(w for _, _, w in rows)
    error = sum(w * (t - p) ** 2 for t, p, w in rows)
    spread = sum(w * (t - mean) ** 2 for t, _, w in rows)
    return float(1 - error / spread) if spread else float(error == 0)


def list_metric(name, ranked, k=None, missed=()):
    """A ranking metric of one list of grades, best first, given the grades that it `missed`."""
    top = ranked[:k]
    hits = [grade > 0 for grade in top]
    n_relevant = sum(grade > 0 for grade in [*ranked, *missed])
    dcg, ideal = (
        sum(g / math.log2(i + 2) for i, g in enumerate(x))
        for x in (top, sorted([*ranked, *missed], reverse=True)[:k])
    )
    precisions = sum(sum(hits[: i + 1]) / (i + 1) for i, hit in enumerate(hits) if hit)
    reachable = min(n_relevant, k or n_relevant)
    numerator, denominator = {
        "dcg": (dcg, 1),
        "ndcg": (dcg, ideal),
        "precision": (sum(hits), k or len(ranked)),
        "recall": (sum(hits), n_relevant),
        "hit_rate": (any(hits), 1),
        "mrr": (any(hits), hits.index(True) + 1 if any(hits) else 1),
        "map": (precisions, reachable),
        "r_precision": (sum(hits[:reachable]), reachable),
        "ctr": (sum(hits), len(top)),
    }[name]
    return numerator / denominator if denominator else 0.0


def mean_over_tie_orders(name, grades, scores, k=None):
    ties = [
        [g for g, s in zip(grades, scores, strict=True) if s == score]
        for score in sorted(set(scores), reverse=True)
    ]
    orders = itertools.product(*map(itertools.permutations, ties))
    return float(np.mean([list_metric(name, [g for tie in order for g in tie], k) for order in orders]))


def tie_averaged_ndcg(grades, scores, k):
    """For lists too long to try every order."""
    discounts = 1 / np.log2(np.arange(len(grades)) + 2.0)
    discounts[k or len(grades) :] = 0
    _, tie, sizes = np.unique(-scores, return_inverse=True, return_counts=True)
    dcg = (np.bincount(tie, grades) / sizes).repeat(sizes) @ discounts
    ideal = np.sort(grades)[::-1] @ discounts
    return dcg / ideal if ideal else 0.0


def delong_covariance(y, a, b):
    """The covariance of two AUCs, from the table of all (positive, negative) pairs."""
    wins = [(np.sign(s[y == 1][:, None] - s[y == 0]) + 1) / 2 for s in (a, b)]
    return sum(
        np.cov(wins[0].mean(axis), wins[1].mean(axis))[0, 1] / wins[0].shape[1 - axis] for axis in (0, 1)
    )


def nltk_wordnet(folder):
    """NLTK's own reader on a copy of Debian's WordNet, made in `folder`. None if there is none."""
    import shutil
    import warnings

    import nltk

    source = Path(os.environ.get("FASTMETRICS_WORDNET", "/usr/share/wordnet"))
    if not (source / "index.sense").exists():
        return None
    copy = shutil.copytree(source, Path(folder, "corpora", "wordnet"))
    (copy / "lexnames").write_text("".join(f"{i:02} file{i} 0\n" for i in range(45)))
    nltk.data.path.append(str(folder))
    with warnings.catch_warnings(action="ignore"):
        return nltk.corpus.reader.WordNetCorpusReader(str(copy), None)
