"""Splitting sentences into words, and linking them."""

import numpy as np
import pytest

from explorer.analyses.similarity import alignment
from explorer.data import corpora
from explorer.models.files import locate
from tests.conftest import real

STARTER = corpora.load("starter", ["eng_Latn", "fra_Latn", "zho_Hans"]).columns


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("我喜欢在图书馆看书。", "喜欢"),
        ("私は東京に住んでいます。", "東京"),
        ("ฉันชอบอ่านหนังสือ", "หนังสือ"),
    ],
)
def test_scripts_without_spaces_are_split_into_words(text, word):
    assert word in alignment.words_of([text], "icu")[0]


def test_a_sentence_too_long_for_the_aligner_falls_back_to_identical_words(tiny):
    links = alignment.align(
        locate(tiny["bert"]),
        (("Paris", *["x"] * 600), ("a", "b")),
        (("la", "paris"), ("a",)),
        "argmax",
    )
    assert links.fallback.tolist() == [0] and (links.first[0], links.second[0]) == (0, 1)


def test_alignments_equal_stock_simalign():
    import simalign

    aligner = real("mbert")
    stock = simalign.SentenceAligner(str(aligner.folder), matching_methods="ai")
    first = alignment.words_of(STARTER["eng_Latn"], "icu")
    second = alignment.words_of(STARTER["fra_Latn"][:100] + STARTER["zho_Hans"][100:], "icu")
    expected = {"argmax": set(), "itermax": set(), "matching": set()}
    starts = [np.cumsum([0, *map(len, side)]) for side in (first, second)]
    for number, (a, b) in enumerate(zip(first, second, strict=True)):
        stock.matching_methods = ["inter", "itermax", *["mwmf"] * (number % 10 == 0)]  # it is slow
        for method, links in zip(
            expected, stock.get_word_aligns(list(a), list(b)).values(), strict=False
        ):
            expected[method] |= {(starts[0][number] + i, starts[1][number] + j) for i, j in links}
    for method, theirs in expected.items():
        links = alignment.align(aligner, first, second, method)
        links = links.where(links.sentence % 10 == 0) if method == "matching" else links
        ours = set(zip(links.first, links.second, strict=True))
        assert len(ours & theirs) / len(ours | theirs) >= 0.99
