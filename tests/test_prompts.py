"""Typed text: how it becomes tokens, and how bad input is refused."""

import unicodedata

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import explorer
from explorer import ExplorerError
from explorer.data import text as writing
from explorer.engine import prompts, states
from explorer.models import store
from tests.reference import plain

KINDS = ["goldfish", "bert", "roberta", "llama"]


@pytest.fixture
def patch(tiny):
    def run(
        target_prompt="comme un",
        answers=("livre", "film"),
        source_prompt="wie ein",
        target="goldfish",
        **options,
    ):
        return explorer.patch(
            tiny["goldfish"],
            source_prompt,
            tiny.get(target, target),
            target_prompt,
            answers,
            **{"controls": 0} | options,
        )

    return run


def test_white_space_does_not_change_the_scored_token(patch):
    tables = [
        patch(prompt, [answer, "film"]).table
        for prompt in ("comme un", "comme un ")
        for answer in ("livre", " livre")
    ]
    assert all(table.equals(tables[0]) for table in tables)


@pytest.mark.parametrize(
    ("prompt", "answer", "joint"),
    [
        ("comme un", "livre", " "),
        ("voici l'", "eau", ""),
        ("voici l’", "eau", ""),
        ("jusqu'", "ici", ""),
        ("the dogs'", "bowl", " "),
        ("He said 'go'", "and", " "),
        ("我喜欢图书", "馆", ""),
        ("私は", "本", ""),
        ("ฉันชอบ", "หนังสือ", ""),
        ("我有3", "本", ""),
        ("The word is", "书", " "),
        ("나는", "책", " "),
        ("Hello", ",", ""),
        ("The dog", "'s", ""),
        ("a well-", "known", ""),
        ("Столица —", "Рим", " "),
        ("Il a dit «", "eau", ""),
        ("Il a dit « eau »", "et", " "),
        ("Er sagte »", "Wasser", ""),
        ("Er sagte »Wasser«", "und", " "),
        ("Er sagte „Wasser“", "und", " "),
        ('Français:"eau" - English:"', "water", ""),
        ('English:"water"', "and", " "),
        ('中文："水" - English："', "water", ""),
        ('"a","', "b", ""),
        ('It is 5"', "long", " "),
        ("It's called '", "go", ""),
        ("It costs $", "5", ""),
        ("Not US$4 but US$", "five", ""),
        ("It costs 5 €", "today", " "),
        ("Take $x$", "and", " "),
    ],
)
def test_an_answer_joins_its_prompt_as_the_language_is_written(prompt, answer, joint):
    assert writing.joint(prompt, answer) == joint


@pytest.mark.parametrize("kind", ["goldfish", "llama"])
def test_a_token_never_spans_prompt_and_answer(tiny, kind):
    model = store.get(tiny[kind])
    vocabulary = (model.tokenizer.show(token).strip() for token in range(model.network.vocabulary))
    word = next(
        piece for piece in vocabulary if len(piece) == 2 and all("一" <= c <= "鿿" for c in piece)
    )
    question = prompts.question(model, "好" + word[0], [word[1], "馆"], None)
    assert model.tokenizer.decode(question.answers[word[1]]) == word[1]
    assert " " not in "".join(map(model.tokenizer.show, question.answers[word[1]])).replace(
        "byte ", ""
    )
    assert question.prompt.tokens.ids == model.tokenizer.encode("好" + word[0]).ids


def test_all_pieces_of_an_answer_are_shown_and_the_patch_is_on_the_last_prompt_token(patch):
    tokens = patch("wie ein", ["Buch", "Buchstabensuppe"]).tokens
    assert "".join(tokens.query("text == 'Buchstabensuppe'")["token"]) == " Buchstabensuppe"
    marked = list(tokens.query("role == 'target'")["patched"])
    assert marked == [False] * (len(marked) - 1) + [True]


@pytest.mark.parametrize("kind", KINDS)
def test_typed_special_tokens_are_text(tiny, kind):
    tokenizer = store.get(tiny[kind]).tokenizer
    special = set(plain(tiny[kind]).tokenizer.all_special_ids) - {tokenizer.unknown_id}
    ids = tokenizer.encode("[CLS] a [SEP] <s> </s> <pad> <|endoftext|> [XXXXX1] [MASK] <mask>").ids
    assert [
        token for token in ids if token in special
    ] == tokenizer.opening.ids + tokenizer.closing.ids
    assert len(tokenizer.opening) == 1


def test_accents_and_case_count_and_their_encoding_does_not(tiny):
    def ids(text):
        return prompts.prompt(store.get(tiny["goldfish"]), text, None, "source").tokens.ids

    assert len({tuple(ids(word)) for word in ("schon", "schön", "Schön")}) == 3
    for text in ("é", "がぎ"):
        assert ids(unicodedata.normalize("NFD", text)) == ids(text)


@pytest.mark.parametrize(
    ("kind", "prompt"), [("goldfish", "comme un"), ("llama", "comme un"), ("bert", "un ___ ici")]
)
def test_a_prompt_replaced_by_itself_changes_nothing(tiny, kind, prompt):
    table = explorer.patch(
        tiny[kind], prompt, tiny[kind], prompt, ["a", "b"], mode="replace", controls=0
    ).table
    assert table["effect"].abs().max() < 1e-4


@pytest.mark.parametrize("kind", [*KINDS, "bloom"])
def test_company_in_a_batch_changes_no_vector(tiny, kind):
    model = store.get(tiny[kind])
    short, long = (
        states.Reading(ids, np.eye(len(ids)))
        for ids in (model.tokenizer.encode(t).ids for t in ("Hi.", "word " * 30))
    )
    alone = states.read(model, [short])
    np.testing.assert_allclose(
        states.read(model, [short, long])[:, : alone.shape[1]], alone, atol=1e-4
    )


@pytest.mark.parametrize("kind", ["goldfish", "bert"])
@pytest.mark.parametrize("invisible", ["\u200b", "\u00ad"])
def test_later_words_keep_their_tokens_after_a_word_without_any(tiny, kind, invisible):
    model, text = store.get(tiny[kind]), f"der {invisible} Hund bellt"
    tokens = model.tokenizer.encode(text)
    reading, found = states.word_reading(model, tokens, writing.segments(text, "spaces"))
    pieces = [
        model.tokenizer.decode(np.array(tokens.ids)[row > 0].tolist()).strip()
        for row in reading.weights
    ]
    assert pieces[-2:] == ["Hund", "bellt"] and len(pieces) == found.sum()
    np.testing.assert_allclose(reading.weights.sum(axis=1), 1)


@settings(
    max_examples=150, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)
@given(
    text=st.text(
        st.characters(exclude_categories=["Cs"]) | st.sampled_from("a 书😀\u200b'."), max_size=30
    ),
    kind=st.sampled_from(KINDS),
)
def test_words_map_to_the_tokens_that_overlap_them(tiny, text, kind):
    model, text = store.get(tiny[kind]), writing.normalise(text)
    spans, tokens = writing.segments(text), model.tokenizer.encode(text)
    assert "".join("".join(text[a:b] for a, b in spans).split()) == "".join(text.split())
    expected = [
        [bool(set(range(*word)) & set(range(*token))) for token in tokens.spans] for word in spans
    ]
    reading, found = states.word_reading(model, tokens, spans)
    assert found.tolist() == [any(row) for row in expected]
    assert (reading.weights > 0).tolist() == [row for row in expected if any(row)]


def test_a_word_is_found_by_text_occurrence_or_number():
    text = "😀 the cat and the other l'Italie"
    assert [
        text[slice(*writing.find_word(text, w))] for w in ("cat", 1, -1, "Italie", "the other")
    ] == ["cat", "cat", "l'Italie", "Italie", "the other"]
    assert [writing.find_word(text, w)[0] for w in ("the", "the#1", "the#2")] == [14, 2, 14]
    assert all(
        writing.find_word(text, name) == span for name, span in writing.word_choices(text).items()
    )


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"target_prompt": "  "}, "target prompt is empty"),
        ({"source_prompt": "\u200b"}, "source prompt is empty"),
        ({"target_prompt": "mot " * 600}, r"target prompt has [\d,]+ tokens.*takes 512"),
        ({"source_prompt": "x" * 100_000}, "100,000 characters"),
        ({"answers": ["film", "film "]}, "same tokens"),
        ({"answers": ["𐀀", "𐀁"]}, "same tokens"),
        ({"answers": ["film", ""]}, "answer is empty"),
        ({"answers": ["film", "mot " * 50]}, "the limit is 32"),
        ({"answers": ["film"]}, "2 to 8 answers"),
        ({"answers": "ab"}, "2 to 8 answers"),
        ({"answers": list("abcdefghi")}, "2 to 8 answers"),
        ({"target": "narrow"}, "widths differ.*32.*16.*fitted map"),
        ({"target": "bert"}, "put ___"),
        ({"target": "bert", "target_prompt": "___ et ___"}, "2 blanks"),
        ({"target": "no/such/folder"}, "neither a folder nor a hub name"),
        ({"target_word": "co"}, "target prompt has no word “co”. Its words are: comme, un"),
        ({"mode": "subtract"}, "add, replace"),
        ({"strength": float("nan")}, "strength must be"),
        ({"controls": -1}, "controls must be"),
        ({"seed": -1}, "seed must be"),
        ({"source_language": "Germann"}, "Did you mean German"),
        ({"target": "opt", "site": "mlp"}, "only be read and patched at the residual"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause(patch, changes, cause):
    with pytest.raises(ExplorerError, match=cause):
        patch(**changes)
