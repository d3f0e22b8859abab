"""The control that keeps the source's frame and changes its cue."""

import functools

import numpy as np
import pytest

import explorer
from explorer import ExplorerError
from explorer.analyses.patch import controls, cues, other_words
from explorer.data import corpora, languages
from explorer.data import text as writing
from explorer.models import store
from explorer.teaching import examples
from tests.conftest import real
from tests.reference import plain

ITALY, FRANCE = "The capital of Italy is", "The capital of France is"
GERMAN = "Haus = house, Wasser = water, Schule = ___ , Sonne = sun"
FRENCH = "maison = house, eau = water, chien = ___ , soleil = sun"


def last_word(text):
    return writing.segments(text)[-1]


@pytest.mark.parametrize(
    ("source", "target", "named", "word", "expected"),
    [
        (ITALY, FRANCE, [], None, ["Italy"]),
        (ITALY, FRANCE, [], "of", ["Italy"]),
        (ITALY, FRANCE, ["capital", 3], "Italy", ["capital", "Italy"]),
        (GERMAN, FRENCH, [], None, ["Haus", "Wasser", "Schule", "Sonne"]),
        (GERMAN, FRENCH, [], "Schule", ["Schule"]),
        ("Then I ate an", "Then I drove a", [], None, ["ate"]),  # the word that is read stays
        ("I love Italy", "I love France", [], None, ["Italy"]),  # unless it alone is the cue
        ("Italy? The capital of Italy is", FRANCE, ["Italy"], None, ["Italy", "Italy"]),
        ("Italy? The capital of Italy is", FRANCE, ["Italy#1"], None, ["Italy"]),
        ("La capitale de l'Italie est", FRANCE, [], "Italie", ["Italie"]),
        ("日本的首都是", "法国的首都是", [], None, ["日本"]),
        ("Schule = <mask> .", "chien = <mask> .", [], None, ["Schule"]),
        ("🍎 is a", "🚗 is a", [], None, ["🍎"]),
    ],
)
def test_the_cue_is_named_or_read_or_what_the_target_lacks(source, target, named, word, expected):
    cue = cues.find(source, target, named, word, last_word(source))
    assert (cue.words, cue.whole) == (expected, False)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (examples.PAPER["source_prompt"], examples.PAPER["target_prompt"]),
        ("Die Hauptstadt von Italien ist ___.", "La capitale de la France est ___."),
        ("Ich lese ___.", "Je regarde ___."),
        ("Anna liest in der Schule ein", "Anna watches in the cinema a"),
        (ITALY, ITALY),
    ],
)
def test_prompts_without_a_common_frame_get_no_verdict(tiny, source, target):
    result = explorer.patch(tiny["llama"], source, tiny["llama"], target, ["a", "b"], controls=19)
    assert result.p is not None and result.passed is None and result.cue is None
    assert "name the cue" in result.verdict and "beat" not in result.verdict


@pytest.mark.parametrize(
    ("word", "given", "language"),
    [
        ("Schule", None, "deu_Latn"),
        ("Schule", "fra_Latn", "fra_Latn"),
        ("школа", "eng_Latn", "rus_Cyrl"),
        ("テレビ", None, "jpn_Jpan"),
        ("σχολείο", None, "ell_Grek"),
        ("𐀀𐀁", None, None),
    ],
)
def test_other_words_come_from_the_language_or_else_from_the_script(word, given, language):
    cue = cues.find(f"{word} =", "chien =", [], None)
    assert other_words.language_for(cue, given) == language


def test_every_languages_script_is_known_to_unicode():
    assert sum(other_words._writes(code, "a") for code in languages.known()) > 200


@pytest.mark.parametrize("word", ["Italy", "library", "NATO", "1984"])
def test_other_words_are_distinct_and_like_the_cue(tiny, word):
    words = other_words.vocabulary(tuple(corpora.load("starter", ["eng_Latn"]).columns["eng_Latn"]))
    embed = functools.partial(controls.embedded, store.get(tiny["llama"]))
    cue = cues.find(f"{word} or {word}", "this or that", [word], None)
    first, second = zip(*other_words.draw(cue, words, 39, ["water"], 0, embed), strict=True)
    assert first == second and len(set(first) - {word, "Water"}) == 39
    assert np.mean([abs(len(other) - len(word)) for other in first]) < 2
    for shape in (str.istitle, str.islower, str.isupper, str.isdigit):
        assert {shape(other) for other in first if other != "I"} == {shape(word)}


@pytest.mark.parametrize("read", [None, "dog", "can", "big"])
def test_each_control_equals_a_hook_loop_on_its_own_prompt(tiny, read):
    source, target = plain(tiny["other"]), plain(tiny["goldfish"])
    result = explorer.patch(
        tiny["other"],
        "A big dog can run",
        tiny["goldfish"],
        "A cat can",
        ["bark", "meow"],
        cue="dog",
        source_word=read,
        alternatives=["old horse", "elephant"],
    )
    assert result.control_prompts["text"].tolist() == [
        "A big old horse can run",
        "A big elephant can run",
    ]
    start = len(target.encode("A cat can"))
    for row in result.table.query("condition == 'cue'").itertuples():
        text = result.control_prompts["text"][row.draw]
        end = {None: len(text), "dog": text.index(" can"), "can": text.index(" run"), "big": 5}[
            read
        ]
        state = source.states(source.encode(text))[row.layer][source.last_token(text, end)]
        ids = target.encode(f"A cat can {row.answer}")
        expected = target.continuation(ids, start, {row.layer: state}, start - 1)
        assert row.logprob == pytest.approx(expected, abs=1e-3)
    assert ("cannot see it" in " ".join(result.notes)) == (read == "big")


@pytest.mark.parametrize("view", [explorer.patch_grid, explorer.continuation, explorer.heads])
def test_every_view_has_the_same_controls(tiny, view):
    arguments = (tiny["other"], "A dog can", tiny["goldfish"], "A cat can", ["la", "de"])
    result = view(*arguments, controls=2)
    assert result.control_prompts.equals(explorer.patch(*arguments, controls=2).control_prompts)
    assert "cue" in set(result.table["condition"]) and result.passed is None
    old = view(*arguments, controls=2, control="unrelated", source_language="eng")
    assert "unrelated" in set(old.table["condition"])


def test_a_cue_that_is_not_in_the_prompt_is_refused(tiny):
    with pytest.raises(ExplorerError, match="source prompt has no word “cat”"):
        explorer.patch(tiny["other"], "A dog", tiny["other"], "A cat", ["a", "b"], cue="cat")


def test_every_example_names_its_cue():
    for example in examples.PATCHES.values():
        assert cues.find(example["source_prompt"], "", example["cue"], None).words == example["cue"]


@pytest.mark.parametrize(("answer", "passes"), [("book", False), ("school", True)])
def test_only_the_sources_own_concept_passes_in_xlm_r(answer, passes):
    name = real("xlm-roberta-base").name
    result = explorer.patch(name, GERMAN, name, FRENCH, [answer, "dog"], mode="replace")
    assert result.passed is passes and ("beats" in result.verdict) == passes


def test_a_wrong_country_beats_unrelated_states_but_not_other_words():
    name, frame = real("gpt2").name, "People who live in {} usually speak"
    arguments = (name, frame.format("Poland"), name, frame.format("Japan"), ["Swedish", "Japanese"])
    assert explorer.patch(*arguments, mode="replace", control="unrelated").passed is True
    assert explorer.patch(*arguments, mode="replace").passed is False


def test_an_answer_that_rises_beside_the_cues_own_gets_no_verdict():
    name, frame = real("gpt2").name, "The capital of {} is the city of"
    arguments = (name, frame.format("Norway"), name, frame.format("Cuba"), ["Stockholm", "Havana"])
    result = explorer.patch(*arguments, mode="replace")
    assert result.p <= 0.05 and result.passed is None and "“Oslo” far likelier" in result.verdict


def test_a_third_of_the_controls_are_of_the_cues_kind_and_none_is_a_form_of_it():
    words = [
        "Italians",
        "Romes",
        *(f"{c}{d}ria" for c in "ABCDEFG" for d in "aeiou"),
        "Spain",
        "Peru",
    ]
    countries = {"Italy", "Italians", "Romes", "Spain", "Peru"}

    def embed(texts):
        return np.array([[text in countries, 1] for text in texts], dtype=float)

    pool = other_words._Pool(words, str.capitalize, {"italy", "rome"}, embed)
    assert pool.akin("Italy", 2) == ["Spain", "Peru"]
    cue = cues.find("in Italy", "in France", [], None)
    assert {"Spain", "Peru"} <= {
        own for (own,) in other_words.draw(cue, words, 6, ["Rome"], 0, embed)
    }


def test_the_states_of_several_source_prompts_are_averaged_and_so_are_their_controls(tiny):
    source, target = plain(tiny["other"]), plain(tiny["goldfish"])
    texts, words = ["The dog can", "Der kleine Hund kann"], ["dog", "Hund"]
    result = explorer.patch(
        tiny["other"], texts, tiny["goldfish"], "A cat can", ["bark", "meow"], cue=words, controls=2
    )
    assert result.cue == words and "mean state" in result.caption
    drawn = result.control_prompts.groupby("draw")["text"].agg(list)
    start = len(target.encode("A cat can"))
    for row in result.table.query("condition != 'baseline'").itertuples():
        own = texts if row.condition == "patched" else drawn[row.draw]
        state = sum(source.states(source.encode(text))[row.layer][-1] for text in own) / 2
        ids = target.encode(f"A cat can {row.answer}")
        assert row.logprob == pytest.approx(
            target.continuation(ids, start, {row.layer: state}, start - 1), abs=1e-3
        )


@pytest.mark.parametrize(
    ("kind", "target"), [("goldfish", "Le chat voit"), ("bert", "Le chat ___.")]
)
def test_every_token_can_be_read_and_patched_by_its_name(tiny, kind, target):
    call = (tiny[kind], "Ein Hund sieht", tiny[kind], target, ["a", "b"])
    tokens = explorer.patch(*call, controls=0).tokens
    grid = explorer.patch_grid(*call, controls=0).table
    for role in "source", "target":
        for place, word in enumerate(tokens[tokens["role"] == role]["word"]):
            found = explorer.patch(
                *call, controls=2, contrast="Ein Hund sieht", **{f"{role}_word": word}
            )
            assert found.tokens[found.tokens["role"] == role]["patched"].argmax() == place
            own, same = (
                found.table[(found.table["condition"] == name) & (found.table["answer"] == "a")][
                    "effect"
                ]
                for name in ("patched", "contrast")
            )
            assert own.tolist() == pytest.approx(same.tolist(), abs=1e-4)
            if role == "target":
                assert own.tolist() == pytest.approx(
                    grid[grid["word"] == word]["effect"].tolist(), abs=1e-4
                )
    with pytest.raises(explorer.ExplorerError, match="no token 99"):
        explorer.patch(*call, target_word="token:99")
