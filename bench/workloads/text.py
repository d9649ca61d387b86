"""Generated text. Set FASTMETRICS_DATA to the public data folder to use WMT17 rather than made-up words."""

import functools
import os
from pathlib import Path

import numpy as np

import fastmetrics as fm
from bench.workloads.ranking import scratch
from bench.workloads.table import Job, Peer, library

KINDS = ["rouge1", "rouge2", "rougeL"]


def _sentences():
    folder = Path(
        os.environ.get("FASTMETRICS_DATA", Path(__file__).parents[3] / "shared" / "data"), "wmt17_en_de"
    )
    if folder.is_dir():
        names = ["reference", "FBK.4870", "LIUM-NMT.4900", "uedin-nmt.4722"]
        references, *systems = (
            (folder / f"{name}.de").read_bytes().decode().split("\n")[:-1] for name in names
        )
        return [line for system in systems for line in system], references * 3
    words = np.random.default_rng(0).zipf(1.3, (2, 9012, 18)) % 20_000
    words[0, :, ::3] = words[1, :, ::3]
    return ([" ".join(f"w{word}" for word in row) for row in side] for side in words)


def pairs():
    """90k pairs. A number makes each line distinct, so that no peer's cache helps it."""
    return [[f"{line} {i}" for i, line in enumerate(side * 10)] for side in _sentences()]


@functools.cache
def wordnet():
    return library("tests.oracles").nltk_wordnet(scratch().name)


def sacrebleu(name, target):
    def run(data):
        return getattr(library("sacrebleu"), name)().corpus_score(data[0], [data[1]]).score

    return Peer("sacrebleu", run, target)


def bleuscore(data):
    return 100 * library("bleuscore").compute(data[1], data[0], ref_len_method="closest")["bleu"]


def rouge_score_rs(data):
    return library("rouge_score_rs.rouge_scorer").RougeScorer(KINDS).score_batch(data[1], data[0])


def nltk_meteor(data):
    score = library("nltk.translate.meteor_score").meteor_score
    return np.mean([score([r.split()], h.split(), wordnet=wordnet()) for h, r in zip(*data, strict=True)])


TEXT = [
    Job(
        "BLEU of 90k pairs",
        pairs,
        lambda data: fm.text.bleu(*data).score,
        (
            Peer("bleuscore", bleuscore, 8, lambda data: (data[0], [[r] for r in data[1]]), 1e-3),
            sacrebleu("BLEU", 40),
        ),
    ),
    Job(
        "ROUGE-1, 2 and L",
        pairs,
        lambda data: fm.text.rouge(*data, tokenize="ascii"),
        (Peer("rouge-score-rs", rouge_score_rs, 2, tolerance=None),),
    ),
    Job("chrF", pairs, lambda data: fm.text.chrf(*data).score, (sacrebleu("CHRF", 20),)),
    Job(
        "METEOR",
        pairs,
        lambda data: fm.text.meteor(*data, wordnet=str(wordnet().root)).score,
        (Peer("NLTK", nltk_meteor, 20),),
    ),
]
