"""Text metrics against the libraries that define them."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sacrebleu
from hypothesis import given, strategies as st
from nltk.translate.meteor_score import meteor_score
from numpy.testing import assert_allclose
from rouge_score.rouge_scorer import RougeScorer

import fastmetrics as fm
from fastmetrics import text
from fastmetrics.cli.main import main
from tests.oracles import nltk_wordnet

pytestmark = pytest.mark.kernels
PIECES = [
    *"  ..,,--\n\t'\"()$&<;1279aabAB\0\x1c\x85\xa0\u2003\u3000éßΣİK猫。€٣😀\ud800",
    *["&amp;", "&lt;", "lt;", "&quot;", "<skipped>", "-\n", " the ", " cats ", " cat ", " running "],
]
SENTENCES = st.lists(st.sampled_from(PIECES) | st.characters(), max_size=14).map("".join)
WORDS = [
    "car",
    "auto",
    "Cars",
    "big",
    "large",
    "run",
    "running",
    "the",
    "dog",
    "frank",
    "go",
    "die",
    "\n",
    "a.",
]


def corpora(sentences):
    rows = st.lists(st.tuples(sentences, st.lists(sentences, min_size=1, max_size=3)), min_size=1, max_size=5)
    # A reference that echoes the hypothesis makes sure of long matches.
    return rows.map(lambda rows: ([h for h, _ in rows], [[*r[1:], r[0][:3] + h[1:]] for h, r in rows]))


def sentences_of(words, longest):
    return st.lists(st.sampled_from(words), max_size=longest).map(" ".join)


def streams(references):
    return [[row[i] if i < len(row) else None for row in references] for i in range(3)]


@pytest.mark.parametrize("tokenize", ["13a", "intl", "zh", "char", "none"])
@given(corpora(SENTENCES), st.booleans(), st.sampled_from(["exp", "floor", "add-k", "none"]))
def test_bleu(tokenize, corpus, lowercase, smooth_method):
    hypotheses, references = corpus
    options = {"tokenize": tokenize, "lowercase": lowercase, "smooth_method": smooth_method}
    found, theirs = text.bleu(*corpus, **options), sacrebleu.BLEU(**options)
    expected = theirs.corpus_score(hypotheses, streams(references))
    assert (found.hypothesis_length, found.reference_length) == (expected.sys_len, expected.ref_len)
    assert_allclose(
        [found.score, found.brevity_penalty, *found.precisions],
        [expected.score, expected.bp, *expected.precisions],
        atol=1e-9,
    )
    assert found.signature.split("|")[:-1] == str(theirs.get_signature()).split("|")[:-1]
    alone = sacrebleu.BLEU(effective_order=True, **options)
    assert_allclose(
        found.per_sentence, [alone.sentence_score(*row).score for row in zip(*corpus, strict=True)], atol=1e-9
    )


@pytest.mark.parametrize("word_order", [0, 2])
@given(corpora(SENTENCES), st.booleans(), st.booleans())
def test_chrf(word_order, corpus, lowercase, whitespace):
    options = {"word_order": word_order, "lowercase": lowercase, "whitespace": whitespace}
    expected = sacrebleu.CHRF(**options).corpus_score(corpus[0], streams(corpus[1]))
    assert_allclose(text.chrf(*corpus, **options).score, expected.score, atol=1e-9)


@pytest.mark.parametrize(
    "source", [SENTENCES, sentences_of(WORDS, 12), sentences_of(["a", "b", "c a b " * 9, "\n"], 40)]
)
@given(st.data(), st.booleans())
def test_rouge(source, data, use_stemmer):
    hypotheses, references = data.draw(corpora(source))
    kinds = ["rouge1", "rouge2", "rouge4", "rougeL", "rougeLsum"]
    scorer = RougeScorer(kinds, use_stemmer=use_stemmer)
    expected = list(map(scorer.score_multi, references, hypotheses))
    for tokenize in ["ascii", "unicode"][: 1 + str([hypotheses, references]).isascii()]:
        found = text.rouge(
            hypotheses, references, rouge_types=kinds, tokenize=tokenize, use_stemmer=use_stemmer
        )
        for kind, score in found.items():
            means = np.mean([row[kind] for row in expected], axis=0)
            assert_allclose([score.precision, score.recall, score.fmeasure], means, atol=1e-12, err_msg=kind)


@pytest.fixture(scope="module")
def wordnet(tmp_path_factory):
    return nltk_wordnet(tmp_path_factory.mktemp("nltk")) or pytest.skip(
        "WordNet is absent; set FASTMETRICS_WORDNET"
    )


@given(corpora(sentences_of(WORDS, 12)))
def test_meteor(wordnet, corpus):
    expected = [
        meteor_score([r.split() for r in rs], h.split(), wordnet=wordnet)
        for h, rs in zip(*corpus, strict=True)
    ]
    for folder in (None, str(wordnet.root)):
        assert_allclose(text.meteor(*corpus, wordnet=folder).per_sentence, expected, atol=1e-12)


@given(corpora(SENTENCES))
def test_meteor_without_synonyms(corpus):
    nothing = type("Empty", (), {"synsets": lambda *_: []})()
    expected = [
        meteor_score([r.split() for r in rs], h.split(), wordnet=nothing)
        for h, rs in zip(*corpus, strict=True)
    ]
    assert_allclose(text.meteor(*corpus, synonyms=False).score, np.mean(expected), atol=1e-12)


def test_a_missing_wordnet_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr("nltk.data.path", [])
    monkeypatch.setattr("os.getpid", lambda: -1)
    with pytest.raises(LookupError, match="downloader wordnet"):
        text.meteor(["a"], ["a"])


@pytest.mark.filterwarnings("ignore:No word")
@given(corpora(sentences_of(WORDS, 6)))
def test_embedding_similarity(corpus):
    vectors = dict(zip(WORDS[:9], np.random.default_rng(0).normal(size=(9, 5)), strict=True))

    def cosine(a, b):
        return a @ b / np.linalg.norm(a) / np.linalg.norm(b)

    def similarities(*sentences):
        a, b = (np.array([vectors[word] for word in s.split() if word in vectors]) for s in sentences)
        if not len(a) or not len(b):
            return [0, 0, 0]
        pairs = np.array([[cosine(u, v) for v in b] for u in a])
        extrema = (np.array([max(column, key=abs) for column in side.T]) for side in (a, b))
        return [
            cosine(a.mean(0), b.mean(0)),
            cosine(*extrema),
            (pairs.max(0).mean() + pairs.max(1).mean()) / 2,
        ]

    expected = np.mean(
        [np.max([similarities(h, r) for r in rs], 0) for h, rs in zip(*corpus, strict=True)], 0
    )
    found = text.embedding_similarity(*corpus, vectors)
    assert_allclose([found.average, found.extrema, found.greedy], expected, atol=1e-12)


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("καλή νύχτα", "ΚΑΛΉ νύχτα", 1),
        ("schön", "schün", 0),
        ("schön", "scho\u0308n", 1),
        ("猫が好き", "犬が好き", 0.75),
        ("नमस्ते", "नमस्तो", 0),
    ],
)
def test_rouge_reads_every_script(a, b, expected):
    assert text.rouge([a], [b])["rouge1"].fmeasure == expected


def test_rouge_l_of_long_texts():
    words = np.random.default_rng(0).integers(0, 5000, 100_000).astype(str)
    assert text.rouge([" ".join(words[::2])], [" ".join(words)])["rougeL"].recall == 0.5


def test_colliding_hashes_change_no_count(monkeypatch):
    corpus = ["a b c a b d e", "x y"], ["c a b d a b", "y x y"]
    expected = text.bleu(*corpus).precisions
    monkeypatch.setattr("fastmetrics._states.sentences._MULTIPLIER", 0)
    assert text.bleu(*corpus).precisions == expected


def test_chinese_needs_a_tokeniser():
    with pytest.raises(ValueError, match="tokenize='zh'"):
        text.bleu(["我喜欢这只猫。"], ["我喜欢这只猫。"])
    assert text.bleu(["我喜欢这只猫。"], ["我喜欢这只猫。"], tokenize="zh").score == pytest.approx(100)
    assert text.bleu(["we flew to 北京 today"], ["we flew to 北京 today"]).score == pytest.approx(100)


HYPOTHESES = ["the cat sat on the mat", "", "ein schöner Tag ist das", "a b c d e"]
REFERENCES = [["the cat sat on a mat", "a cat"], ["x"], ["ein schöner Tag ist es", "", "Tag"], ["a b c d"]]


@pytest.mark.parametrize(
    "container",
    [
        tuple,
        pd.Series,
        pl.Series,
        lambda rows: pa.array([rows[0], *rows])[1:],
        lambda rows: pa.chunked_array([rows[:1], rows[1:]]),
    ],
)
def test_containers(container):
    for references in (REFERENCES, [row[0] for row in REFERENCES]):
        assert (
            text.bleu(container(HYPOTHESES), container(references)).score
            == text.bleu(HYPOTHESES, references).score
        )


@pytest.mark.parametrize(
    ("hypotheses", "references", "message"),
    [
        ("a b", "a b", "single string"),
        (["a", "b"], [["a", "b"]], "2 rows, but references has 1"),
        (["a", None], ["a", "b"], "hypotheses has a missing value at row 1"),
        (["a", "b"], pd.Series(["a", None]), "references has a missing value at row 1"),
        (["a", "b"], [["a"], []], "references has a missing value at row 1"),
        ([["a", "b"]], ["a b"], "a string in each row"),
        ([], [], "empty"),
    ],
)
def test_bad_corpora_are_refused(hypotheses, references, message):
    with pytest.raises(ValueError, match=message):
        text.bleu(hypotheses, references)


def test_drivers_take_several_references():
    found = fm.evaluate(
        ["bleu", "chrf", "rougeL"], [*REFERENCES, None], y_pred=[*HYPOTHESES, "x"], nan_policy="omit"
    )
    corpus = HYPOTHESES, REFERENCES
    assert_allclose(
        list(found.values()),
        [text.bleu(*corpus).score, text.chrf(*corpus).score, text.rouge(*corpus)["rougeL"].fmeasure],
    )
    folds = fm.score_folds("chrf", REFERENCES, y_pred=HYPOTHESES, folds=[[2], [0]])
    assert_allclose(folds.scores["chrf"], text.chrf(*corpus).per_sentence[[2, 0]])


def test_published_wmt_scores(public_data, capsys):
    folder = public_data / "wmt17_en_de"
    for name, expected in (("LIUM-NMT.4900", {"bleu": 26.6}), ("FBK.4870", {"bleu": 26.33, "chrf": 54.7152})):
        main(
            [
                "text",
                "--hypotheses",
                f"{folder}/{name}.de",
                "--references",
                f"{folder}/reference.de",
                "--format",
                "json",
            ]
        )
        found = json.loads(capsys.readouterr().out)
        assert {key: round(found[key], len(str(value)) - 3) for key, value in expected.items()} == expected
