"""The model reads the text that the user meant, or the input is refused."""

import json
import shutil

import pandas as pd
import pytest
import transformers
from tokenizers import processors

import explorer
from explorer import ExplorerError
from explorer.data import conllu_files, corpora, facts, treebanks
from explorer.engine import prompts
from explorer.models import aligners, catalogue, coverage, files, store
from tests import tiny_models
from tests.conftest import real, refuse_models
from tests.made_up import treebank_text
from tests.reference import plain
from tests.test_readers import parallel_text

ENGLISH = corpora.load("starter", ["eng_Latn"]).columns["eng_Latn"][:20]
IN_ETHIOPIC = str.maketrans(
    {c: chr(0x1200 + n) for n, c in enumerate("abcdefghijklmnopqrstuvwxyz")}
)


def ethiopic(text):
    return text.lower().translate(IN_ETHIOPIC)


@pytest.fixture
def corpus(tmp_path):
    """English, and an "Amharic" column of which the first rows are in Ethiopic letters."""

    def write(unknown_rows):
        second = [
            ethiopic(text) if n < unknown_rows else text + "!" for n, text in enumerate(ENGLISH)
        ]
        pd.DataFrame({"eng": ENGLISH, "amh": second}).to_csv(tmp_path / "corpus.csv")
        return tmp_path / "corpus.csv"

    return write


@pytest.mark.parametrize("kind", ["bert", "goldfish"])
def test_text_that_a_model_cannot_read_is_refused_in_every_analysis(
    tiny, kind, corpus, tmp_path, monkeypatch
):
    model, pairs, treebank = tiny[kind], tmp_path / "pairs.csv", tmp_path / "am.conllu"
    rows = [r for r in facts.rows("pairs", "starter") if r["language"] == "eng_Latn"]
    frame = pd.DataFrame(rows).assign(language="amh")
    frame.assign(**{c: frame[c].map(ethiopic) for c in ("acceptable", "unacceptable")}).to_csv(
        pairs
    )
    columns = [line.split("\t") for line in treebank_text().split("\n")]
    treebank.write_text(
        "\n".join("\t".join([*c[:1], *map(ethiopic, c[1:2]), *c[2:]]) for c in columns), "utf-8"
    )
    sides, target = [("eng", model), ("amh", model)], tiny["llama"]
    refuse_models(monkeypatch)
    monkeypatch.setattr(
        files,
        "at_hand",
        lambda name, own=files.at_hand: own(name) if name in tiny.values() else None,
    )
    for attempt, advice in [
        (lambda: explorer.cka(sides, corpus(20)), "Goldfish Amharic"),
        (lambda: explorer.fit_map(*sides, corpus(20), aligner=target), "Goldfish Amharic"),
        (lambda: explorer.sweep(model, "amh", model, "amh", pairs), "Goldfish Amharic"),
        (lambda: explorer.probe(treebank, "Number", model, k=5), "SmolLM2"),
        (lambda: explorer.patch(model, ethiopic("a dog can"), target, "a", ["b", "c"]), "SmolLM2"),
    ]:
        with pytest.raises(ExplorerError, match=f"{kind} cannot read .*%.*{advice}.* can read it"):
            attempt()


def test_a_smaller_unknown_share_is_stated(tiny, corpus):
    path, tokenizer = corpus(2), plain(tiny["bert"]).tokenizer
    ids = [t for text in pd.read_csv(path)["amh"] for t in plain(tiny["bert"]).bare(text)]
    share = ids.count(tokenizer.unk_token_id) / len(ids)
    notes = explorer.cka([("eng", tiny["bert"]), ("amh", tiny["bert"])], path).notes
    assert share > 0.02 and notes == [
        f"bert reads some tokens as unknown: {share:.1%} in the Amharic text."
    ]


def test_one_unknown_token_for_many_letters_counts_by_its_letters(tiny):
    unknown = coverage.measure(
        store.get(tiny["goldfish"]).tokenizer, [f"It is, a, b, c: {'ሀ' * 40}"]
    )
    assert unknown.tokens < 0.25 < unknown.share


def test_amharic_goes_to_xlm_r_as_a_model_and_as_an_aligner(data):
    mbert, xlmr = real("mbert"), real("xlm-roberta-base")
    with pytest.raises(
        ExplorerError, match=r"mBERT cannot read the Amharic text: 9\d%.*XLM-R base"
    ):
        explorer.cka([("eng", "mbert"), ("amh", "mbert")], "flores")
    for code, expected in (("fra_Latn", mbert), ("amh_Ethi", xlmr), ("khm_Khmr", xlmr)):
        texts = {c: t[:50] for c, t in corpora.load("flores", ["eng_Latn", code]).columns.items()}
        assert aligners.choose(None, texts)[0] == expected
    with pytest.raises(ExplorerError, match="The aligner mBERT cannot read the Khmer text"):
        aligners.choose(catalogue.MBERT, texts)


def test_a_treebank_never_stands_in_for_another_script():
    for named in ("Hindi (Latin)", "hin_Latn", "zho_Hans"):
        with pytest.raises(ExplorerError, match="another script"):
            explorer.cka([("hin", "mbert"), (named, "mbert")], "pud")
    with pytest.raises(ExplorerError, match="another script"):
        explorer.overlap("mbert", "Number", languages=["srp_Cyrl", "rus"])
    assert corpora.codes_in("pud", ["Chinese", "zh", "hin"]) == ["zho_Hant", "zho_Hant", "hin_Deva"]
    assert treebanks.pinned_language("Serbian") == "srp_Latn"


def patch(model, source, target, **options):
    return explorer.patch(model, source, model, target, ["Rome", "Paris"], controls=0, **options)


@pytest.mark.parametrize("kind", ["goldfish", "llama"])
@pytest.mark.parametrize("ending", [" ___.", " <mask>.", " [MASK], they say.", " _____"])
def test_a_causal_model_is_read_and_scored_at_the_blank(tiny, kind, ending):
    source, target = "The capital of Italy is", "The capital of France is"
    result = patch(tiny[kind], source + ending, target + ending)
    assert result.table.equals(patch(tiny[kind], source, target).table)
    assert ("does not see “, they say.”" in " ".join(result.notes)) == ("say" in ending)


def test_a_causal_target_needs_its_words_before_the_blank(tiny):
    for target, word in (("___ is the capital.", None), ("It is ___ in France.", "France")):
        with pytest.raises(ExplorerError, match="left to right"):
            patch(tiny["llama"], "Italy", target, target_word=word)


def test_an_encoder_takes_either_mask_and_a_facts_own_blank(tiny, tmp_path):
    tables = [
        patch(tiny["bert"], "Italy", f"It is {b}.").table for b in ("___", "<mask>", "[MASK]")
    ]
    assert all(table.equals(tables[0]) for table in tables)
    rows = pd.DataFrame(facts.rows("capitals", "starter")).query("language == 'eng_Latn'")[:6]
    rows.assign(prompt="___ is the capital of " + rows["subject"] + ".").to_csv(tmp_path / "f.csv")
    for source in ("bert", "llama"):
        result = explorer.relations(
            ("eng", tiny[source]), ("eng", tiny["bert"]), facts=tmp_path / "f.csv"
        )
        assert result.table["pairs"].tolist()[0] == 6


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        ("Capital of France:\n", "Capital of France:\nParis"),
        ("Capital of France:\r\n\r\n ", "Capital of France:\n\nParis"),
        ("Capital of France:\n___.", "Capital of France:\nParis"),
        ("Il a dit «", "Il a dit «Paris"),
        ("Il a dit « ___ »", "Il a dit « Paris"),
    ],
)
def test_prompt_and_answer_are_joined_as_they_would_be_written(tiny, typed, written):
    model = store.get(tiny["llama"])
    question = prompts.question(model, typed, ["Paris", "Rome"], None)
    assert (
        model.tokenizer.decode(question.prompt.tokens.ids[1:] + question.answers["Paris"])
        == written
    )


def test_a_model_without_a_line_break_reads_a_space_and_says_so(tiny):
    result = patch(tiny["bert"], "Italy:\n", "France:\n___")
    assert result.table.equals(patch(tiny["bert"], "Italy:", "France: ___").table)
    assert "line break" in result.notes[0]


@pytest.mark.parametrize("text", ["\u200b", "\u2060\ufeff ", "\u00ad\n", "\u3164", "\u2800"])
def test_invisible_text_is_empty(tiny, text):
    with pytest.raises(ExplorerError, match="target prompt is empty"):
        patch(tiny["llama"], "Italy", text)
    with pytest.raises(ExplorerError, match="prompt is empty"):
        explorer.hidden_states(tiny["llama"], text)
    with pytest.raises(ExplorerError, match="answer is empty"):
        explorer.patch(tiny["llama"], "a", tiny["llama"], "b", ["c", text])


def test_hidden_states_say_when_they_leave_tokens_out(tiny):
    result = explorer.hidden_states(tiny["bert"], "a " * 45)
    assert result.notes == ["Only the first 40 of its 45 tokens are shown."]
    assert result.notes[0] in result.caption and not explorer.hidden_states(tiny["bert"], "a").notes


@pytest.mark.parametrize(
    ("opening", "named", "start"),
    [
        ("</s>", {"bos_token": "<s>", "eos_token": "</s>"}, "</s>"),  # as XGLM
        (None, {"eos_token": "<|im_end|>"}, "<|endoftext|>"),  # as Qwen
    ],
)
def test_a_text_starts_as_the_tokenizer_opens_it_or_as_the_config_says(
    tiny, tmp_path, opening, named, start
):
    folder = shutil.copytree(tiny["llama"], tmp_path / "model")
    backend = tiny_models.byte_tokenizer().backend_tokenizer
    backend.add_special_tokens(["<s>", "</s>", "<|im_end|>"])
    if opening:
        special = [(opening, backend.token_to_id(opening))]
        backend.post_processor = processors.TemplateProcessing(f"{opening} $A", None, special)
    transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **named).save_pretrained(folder)
    config = json.loads((folder / "config.json").read_text())
    config["bos_token_id"] = backend.token_to_id("<|endoftext|>")
    (folder / "config.json").write_text(json.dumps(config))
    assert store.get(str(folder)).tokenizer.opening.ids == [backend.token_to_id(start)]


def block(forms, comment=None, misc="_"):
    lines = [f"{n}\t{form}\t_\tNOUN\t_\t_\t0\troot\t_\t{misc}" for n, form in enumerate(forms, 1)]
    return "\n".join([f"# text = {comment}"] * bool(comment) + lines)


@pytest.mark.parametrize(
    ("forms", "comment", "text"),
    [
        (["猫", "が", "寝る"], "猫が寝る", "猫が寝る"),
        (["猫", "が", "寝る"], None, "猫が寝る"),
        (["ฉัน", "ชอบ", "มาก"], "ฉันชอบ มาก", "ฉันชอบ มาก"),
        (["I", "do", "n't", "."], "I  don't.", "I don't."),
        (["de", "el", "mar"], "del mar", "de el mar"),
    ],
)
def test_a_treebanks_sentence_is_spaced_as_it_was_written(forms, comment, text):
    sentence = conllu_files.parse(block(forms, comment), "file")
    assert sentence.text == text and [text[slice(*w.span)] for w in sentence.words] == forms


def test_a_treebank_without_text_is_refused_and_its_sentences_are_passed_over(
    tiny, treebank, tmp_path
):
    withheld = "\n\n".join([block(["_", "_", "."], "_ _.")] * 30)
    (tmp_path / "none.conllu").write_text(withheld)
    with pytest.raises(ExplorerError, match="has no text"):
        explorer.probe(tmp_path / "none.conllu", "Number", tiny["bert"], k=5)
    values = explorer.neuron_values(tmp_path, "POS", tiny["bert"], 0)
    assert values.table["words"].sum() == 2400 and values.notes[0].startswith("30 sentences")


@pytest.mark.parametrize(
    ("name", "line", "cause"),
    [
        ("test.{}.sgm", '<seg id="{n}">{text}</seg>', "tags"),
        ("{}.html", "<p>{text}", "tags"),
        ("{}.tsv", "{n}\t{text}\tnews", "several columns"),
        ("{}.txt", "{n}\t{text}", "several columns"),
        ("{}.csv", '{n},"{text}"', "several columns"),
        ("{}.csv", '{n};"{text}"', "several columns"),
        ("{}.txt", '{{"text": "{text}"}}', "JSON"),
    ],
)
def test_a_folders_file_with_more_than_sentences_is_refused(tmp_path, name, line, cause):
    for code in ("en", "fr"):
        lines = (line.format(n=n, text=text) for n, text in enumerate(ENGLISH))
        (tmp_path / name.format(code)).write_text("\n".join(lines))
    with pytest.raises(ExplorerError, match=f"line 1: the file holds {cause}"):
        parallel_text(tmp_path)


def test_a_folders_one_column_table_gives_its_sentences(tmp_path):
    texts = ['She said "no", twice.', "<b>", "a\tb", *ENGLISH]
    pd.Series(texts).to_csv(tmp_path / "en.csv", index=False, header=False)
    (tmp_path / "fr.txt").write_text("\n".join(texts))
    assert list(parallel_text(tmp_path).values()) == [texts, texts]
