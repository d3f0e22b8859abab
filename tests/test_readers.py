"""Files as people save them give the clean file's result, or a message that says what to mend."""

import contextlib
import csv
import gzip
import io
import itertools
import json
from pathlib import Path

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import explorer
from explorer.data import corpora, decoding, languages, pairs, sources, user_files, user_tables
from explorer.data.text import normalise
from explorer.data.user_tables import Record
from explorer.errors import ExplorerError

STARTER = Path(user_tables.__file__).parent / "starter"
CLEAN = {"eng_Latn": ["Yes, I do.", "It is hot."], "fra_Latn": ["Oui.", "C'est l'été."]}
ROWS = [["en", "fr"], ["Yes, I do.", "Oui."], ["It is hot.", "C'est l'été."]]
TSV = "".join("\t".join(row) + "\n" for row in ROWS)
PAIRS = ("id", "language", "acceptable", "unacceptable")

seeded = settings(
    derandomize=True, max_examples=40, deadline=None, suppress_health_check=list(HealthCheck)
)


def parallel_text(name, *wanted):
    source = sources.Source(name) if isinstance(name, Path) else sources.find(name)
    return user_tables.parallel_text(source, wanted)[0]


def records(path, *columns):
    return user_tables.records(sources.Source(path), *columns)


@pytest.fixture
def save(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def separated(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def workbook(*sheets):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(data)
    return data.getvalue()


def json_lines(rows):
    objects = (dict(zip(rows[0], row, strict=True)) for row in rows[1:])
    return "".join(json.dumps(cells, ensure_ascii=False) + "\n" for cells in objects)


def refusal(read, path, *arguments):
    with pytest.raises(ExplorerError) as caught:
        read(path, *arguments)
    assert str(path.parent) not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    ("encoding", "language"),
    [
        ("utf-8-sig", "hin_Deva"),
        ("utf-16", "zho_Hans"),
        ("utf-16-le", "rus_Cyrl"),
        ("cp1252", "spa_Latn"),
        ("cp1252", "deu_Latn"),
        ("cp1251", "rus_Cyrl"),
        ("shift_jis", "jpn_Jpan"),
        ("gbk", "zho_Hans"),
    ],
)
def test_encodings(save, encoding, language):
    starter = parallel_text(STARTER / "sentences.tsv")
    wanted = {code: starter[code][:6] for code in ("eng_Latn", language)}
    text = separated([list(wanted), *zip(*wanted.values(), strict=True)])
    assert parallel_text(save(text.encode(encoding))) == wanted


@seeded
@given(
    st.sampled_from(["", "\ufeff", "\f", "GIF89a", "+/v8-", "~{", '<meta charset="koi8-r">']),
    st.text(st.characters(codec="utf-8", exclude_characters="\0")),
)
def test_utf8_is_always_right(save, start, text):
    data = (start + text).encode()
    assert decoding.read_text(save(data)) == data.decode("utf-8-sig")


def test_utf8_after_a_long_ascii_start(save):
    text = "word\n" * 60_000 + "été\r\n"
    assert decoding.read_text(save(gzip.compress(text.encode()), "a.conllu.gz")) == text


@pytest.mark.parametrize(
    "content",
    [
        TSV,
        "\ufeff" + TSV.replace("\n", "\r\n"),
        TSV.replace("\n", "\r"),
        TSV.replace("\n", "\n\n\t\n"),
        TSV.replace("é", "e\u0301").replace("\t", " \t "),
        TSV.replace("en\tfr", "ENGLISH\tFra_latn"),
        TSV.replace("en\tfr", "sentence_eng_Latn\tsentence_fra_Latn"),
        TSV.replace(".\n", ".\t\n"),
        TSV.replace("Yes, I do.", '"Yes, I do."'),
        TSV + "en\tfr\n",
        'My "corpus\n\n' + TSV,
        "English, French\n" + TSV,
        "English\tFrench\n" + TSV,
        "Source\tTarget\n" + TSV,
        "Languages: English, French\n" + separated(ROWS),
        "sep=;\n" + separated(ROWS, delimiter=";"),
        separated(ROWS, delimiter="|"),
        separated(ROWS, delimiter="\t", quoting=csv.QUOTE_ALL),
        separated([[n or "", *row] for n, row in enumerate(ROWS)]),
        json_lines(ROWS),
        json_lines([["translation"], *([dict(zip(ROWS[0], r, strict=True))] for r in ROWS[1:])]),
        pytest.param(gzip.compress(TSV.encode()), id="gzip"),
        pytest.param(workbook([["Notes"]], [["French"], [], *ROWS]), id="xlsx"),
    ],
)
def test_saved_forms_give_the_clean_result(save, content):
    assert parallel_text(save(content)) == CLEAN


@pytest.mark.parametrize("heading", ["id", "ID", "No", "nr", "num", "sentence_id"])
@pytest.mark.parametrize("labels", [("1", "2"), ("s-01", "item 2"), ("yes", "heat"), ("", "")])
def test_an_index_is_no_language(save, heading, labels):
    rows = [[label, *row] for label, row in zip((heading, *labels), ROWS, strict=True)]
    assert parallel_text(save(separated(rows))) == CLEAN


def test_indonesian_and_norwegian_are_languages(save):
    assert parallel_text(save("id,id,no\n1,Ada 2 kucing.,Det er 2 katter.\n")) == {
        "ind_Latn": ["Ada 2 kucing."],
        "nor_Latn": ["Det er 2 katter."],
    }
    assert parallel_text(save("en,id\ncat,kucing\n"))["ind_Latn"] == ["kucing"]


@pytest.mark.parametrize(
    "cells",
    [
        ["NA", "nan", "null", "007", ""],
        ["a\u2028b", "a\x85b", "a\fb"],
        ['"Go," he said.', 'A 5" nail.'],
        ['"Go home."', "Fine."],
        ['"It begins here.', "It goes on.", 'It ends here."'],
        ['"Never closed.', "Next."],
    ],
)
def test_tsv_cells_stay_as_typed(save, cells):
    text = "en\tfr\n" + "".join(f"{cell}\tx\n" for cell in cells)
    assert parallel_text(save(text))["eng_Latn"] == cells


@seeded
@given(
    st.lists(st.lists(st.text("aé猫0 \"',;|\u2028"), min_size=2, max_size=2), max_size=4),
    st.sampled_from([*",;\t|", "json", "xlsx"]),
)
def test_tables_round_trip(save, body, form):
    rows = [*ROWS, *body]
    writers = {"json": json_lines, "xlsx": workbook}
    content = writers[form](rows) if form in writers else separated(rows, delimiter=form)
    wanted = [tuple(map(normalise, row)) for row in rows[1:] if any(map(normalise, row))]
    assert list(zip(*parallel_text(save(content)).values(), strict=True)) == wanted


def test_numbers_are_text(save):
    assert parallel_text(save(workbook([["en", "fr"], [7, 7.0], [0.5, "007"], ["NA"]]))) == {
        "eng_Latn": ["7", "0.5", "NA"],
        "fra_Latn": ["7", "007", ""],
    }
    text = '{"en": 1.50, "fr": null, "tags": []}'
    assert parallel_text(save(text)) == {"eng_Latn": ["1.50"], "fra_Latn": [""]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("en,fr\n", "no sentences"),
        (b"\0" * 64, "binary"),
        (bytes(range(256)), "not text"),
        (gzip.compress(TSV.encode(), mtime=0)[:-9], "damaged gzip"),
        (b"PK\x03\x04 cut short", "damaged"),
        ("Hello.,Salut.\n", "line 1: the header “Hello. | Salut.” names fewer than two"),
        ("en,fr,French\na,b,c\n", "“fr” and “French”, which are both French"),
        ("lang,source,target\nfr,gold,or\n", "line 1: this or line"),
        ("lang,source,target\nde,a,b\nfr,gold,or\n", "line 1: this or line"),
        ("source,target\nno,ja\nyes,nein\n", "line 1: this or line"),
        pytest.param(workbook([[], [], *ROWS, [], ["a", "#REF!"]]), "line 7: “fr”", id="sheet row"),
        ("id,en,fr\nkucing,cat,chat\n", "labels or Indonesian"),
        ("en,fr\na,b\nYes, I do.,Oui.\n", "line 3: the row has 3 cells"),
        ("en,fr\na,b\nYes, I do.,\n", "line 3: the row has 3 cells"),
        ("en,fr,de\na,b,c\na,c\n", "line 3: the row ends before the column “de”"),
        ('Title\nen,fr\n"a,b\nc,d\n', "line 3: a quote opens a cell"),
        ('en,fr\n"a,b\nc,d\ne",f\n', "line 2: a quote opens here and closes on line 4"),
        ('{"en": "a", "fr": "b"}\n{"en": \n', "line 2: this is not a JSON object"),
        ('{"en": "a", "fr": "b", "en": "c"}', "line 1: the key “en” occurs twice"),
        ('{"en": ["a"], "fr": "b"}', "line 1: “en” holds no text"),
        ('{"en": "\\ud800", "fr": "b"}', "line 1: “en” holds no text"),
        pytest.param(workbook(ROWS, ROWS), "Keep one sheet", id="two sheets"),
        pytest.param(workbook([*ROWS, ["#NAME?", "a"]]), "line 4: “en” holds", id="error cell"),
    ],
)
def test_refusals_name_file_cause_and_line(save, content, message):
    said = refusal(parallel_text, save(content))
    assert said.startswith("table.csv")
    assert message in said


def test_a_folder_or_a_missing_file_is_refused(tmp_path):
    assert "cannot be read" in refusal(records, tmp_path, PAIRS)
    assert "gone.csv cannot be read" in refusal(parallel_text, tmp_path / "gone.csv")


@pytest.mark.parametrize(
    "name", ["fra_Latn.dev", "French.txt", "corpus.fr", "FR.txt", "news.de-fr.fr", "test_fr.txt"]
)
def test_a_text_file_per_language(save, tmp_path, name):
    save("One\u2028line.\n\n\nFour.", "en.txt")
    save("\ufeffUn.\r\nDeux.\r\n\r\nQuatre.\r\n\r\n", name)
    for ignored in ("README.de", "._fr.txt", "fr.txt.bak", "notes.txt", "id.txt"):
        save("1\n", ignored)
    assert parallel_text(tmp_path) == {
        "eng_Latn": ["One\u2028line.", "", "Four."],
        "fra_Latn": ["Un.", "Deux.", "Quatre."],
    }


def test_folder_refusals(save, tmp_path):
    save("a\nb\nc\n", "en.txt")
    assert "fewer than two languages" in refusal(parallel_text, tmp_path)
    save("a\nb\n", "fr.txt")
    assert "en.txt has 3 lines and fr.txt has 2 lines" in refusal(parallel_text, tmp_path)
    save("a\nb\nc\n", "French.txt")
    assert "both French" in refusal(parallel_text, tmp_path)


def test_records(save):
    path = save('Title\n Source Prompt ;LANGUAGE;x;note\n\n"a\nb";french;1;n\n007;DE;2\n')
    assert records(path, ["source_prompt", "language"], ["note", "id"]) == [
        Record(4, {"source_prompt": "a\nb", "language": "fra_Latn", "note": "n", "id": ""}),
        Record(6, {"source_prompt": "007", "language": "deu_Latn", "note": "", "id": ""}),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\nid,lang\n1,fr\n", "line 2: the header “id | lang” has no column language"),
        ("id,ID,language\n1,1,fr\n", "line 1: the header “id | ID | language” has “id” and “ID”"),
        ("id,language\n1,fr\n2,Frnech\n", "line 3: “Frnech” is not a language"),
        ("id,language\n1,\n", "line 2: the language is empty"),
        ("id,language\n", "no rows"),
    ],
)
def test_record_refusals(save, content, message):
    assert message in refusal(records, save(content), ["id", "language"])


@pytest.mark.parametrize("name", ["pairs", "capitals", "sentences"])
def test_starter_files(name):
    path = STARTER / f"{name}.tsv"
    header, *rows = (line.split("\t") for line in path.read_text("utf-8").splitlines())
    wanted = [[normalise(cell) for cell in row] for row in rows]
    assert [list(record.cells.values()) for record in records(path, header)] == wanted


@pytest.mark.parametrize(
    ("tag", "code"),
    [
        ("por-BR", "por_Latn"),
        ("fra-CA", "fra_Latn"),
        ("zho-TW", "zho_Hant"),
        ("zho-CN", "zho_Hans"),
        ("zh-HK", "zho_Hant"),
        ("zh_Hant_TW", "zho_Hant"),
        ("pt-br", "por_Latn"),
        ("es-419", "spa_Latn"),
        ("sr-Latn-RS", "srp_Latn"),
        ("srp-Cyrl", "srp_Cyrl"),
        ("ar-EG", "arb_Arab"),
        ("ja_JP", "jpn_Jpan"),
        ("fr_XX", "fra_Latn"),
        ("cy_UK", "cym_Latn"),
        ("Simplified Chinese", "zho_Hans"),
        ("Traditional Chinese", "zho_Hant"),
        ("Chinese (Simplified)", "zho_Hans"),
    ],
)
def test_a_tag_or_name_in_a_heading_or_a_files_name(save, tmp_path, tag, code):
    assert list(parallel_text(save(f"en,{tag}\nA b.,C d.\n", "table.xml"))) == ["eng_Latn", code]
    save("A b.", "news-src.eng.txt")
    for name in (f"news-ref.{tag}.txt", f"test_{tag}.txt"):
        path = save("C d.", name)
        assert parallel_text(tmp_path) == {"eng_Latn": ["A b."], code: ["C d."]}
        path.unlink()


def test_only_the_requested_languages_can_clash_or_be_faulty(save, tmp_path):
    for name in "ref.eng.txt", "ref.fra.txt", "ref.spa.txt", "ref.spa-MX.txt":
        save(f"From {name}", name)
    save("<p>one\n<p>more\n<p>line", "ref.deu.txt")
    assert corpora.load(tmp_path, ["eng_Latn", "fra_Latn"]).columns["fra_Latn"] == [
        "From ref.fra.txt"
    ]
    assert "both Spanish" in refusal(parallel_text, tmp_path, "eng_Latn", "spa_Latn")
    chosen = explorer.assign(tmp_path, {"Spanish": "ref.spa-MX.txt"})
    assert parallel_text(chosen, "eng_Latn", "spa_Latn")["spa_Latn"] == ["From ref.spa-MX.txt"]


@pytest.mark.parametrize(("first", "second"), [("de", "en"), ("en", "es"), ("de", "fr")])
def test_an_opus_folder(save, tmp_path, first, second):
    for suffix in first, second, "ids", "xml":
        save(f"A line of {suffix}", f"Films.{first}-{second}.{suffix}")
    wanted = {languages.find(code).code: [f"A line of {code}"] for code in (first, second)}
    assert parallel_text(tmp_path) == wanted


def test_columns_are_assigned_by_number_or_heading(save):
    path = save("1\tI sing.\t7\tJe chante.\n2\tI go.\t8\tJe vais.\n", "rows.tsv")
    assert "assign the columns" in refusal(parallel_text, path)
    wanted = {"eng_Latn": ["I sing.", "I go."], "fra_Latn": ["Je chante.", "Je vais."]}
    assert parallel_text(explorer.assign(path, {"English": 2, "fr": 4})) == wanted
    for content in (
        "lang,source,target\nfr,gold,or\n",
        workbook([["lang", "source", "target"], ["fr", "gold", "or"]]),
    ):
        for how in ({"en": "source", "fr": "target"}, None), ({"en": 2, "fr": 3}, 1):
            assert parallel_text(explorer.assign(save(content), *how)) == {
                "eng_Latn": ["gold"],
                "fra_Latn": ["or"],
            }
    for columns, cause in [
        ({"en": 9}, "has no “9”"),
        ({"Elvish": 1}, "no language"),
        ({"en": 2, "fr": 2}, "twice"),
    ]:
        with pytest.raises(ExplorerError, match=cause):
            parallel_text(explorer.assign(path, columns))


@pytest.mark.parametrize(("top", "header"), [("", 0), ("a,b,c\n", 1)])
def test_an_unquoted_separator_never_shifts_an_assigned_column(save, top, header):
    path = save(f"{top}1,Yes, I do.,Oui.\n2,No.,Non.\n")
    assigned = explorer.assign(path, {"en": 2, "fr": 3}, header)
    with pytest.raises(ExplorerError, match=f"line {header + 1}: the row has 4 cells"):
        parallel_text(assigned)


def test_blimps_json_lines_can_be_swept_and_the_snippet_keeps_the_assignment(save, tiny):
    rows = [
        (f"A {a} can run.", f"A {b} can run.")
        for a, b in itertools.permutations(["dog", "cat", "car"], 2)
    ]
    path = save(json_lines([("sentence_good", "sentence_bad"), *rows]), "blimp.jsonl")
    columns = {"acceptable": "sentence_good", "unacceptable": "sentence_bad"}
    items = explorer.assign(path, columns, language="English")
    assert list(pairs.load(items, "eng_Latn", "eng_Latn").target.values()) == rows
    result, names = explorer.sweep(tiny["goldfish"], "en", tiny["other"], "en", items), {}
    exec(result.python(), names)
    assert names["result"].n == 6 and "blimp.jsonl," in result.caption


def test_a_sentence_has_the_row_number_that_its_spreadsheet_shows(save, tiny):
    text = parallel_text(STARTER / "sentences.tsv")
    rows = [
        ["My corpus"],
        [],
        ["en", "fr"],
        *zip(text["eng_Latn"][:9], text["fra_Latn"], strict=False),
    ]
    rows.insert(6, [])
    sides = [("en", tiny["goldfish"]), ("fr", tiny["goldfish"])]
    found = explorer.cka_pair(sides, save(workbook(rows), "mine.xlsx")).sentences
    assert [rows[number - 1][0] for number in found["row"]] == found["first"].tolist()


@pytest.mark.parametrize("name", ["语" * 90 + ".csv", 'a:b*?"<>|.csv', "😀" * 200 + ".csv"])
def test_an_upload_may_have_any_name(name):
    kept = user_files.keep_upload({name: TSV.encode()})
    assert corpora.load(kept, list(CLEAN)).columns == CLEAN and kept.endswith(".csv")
    assert not set(':*?"<>|') & set(user_files.resolve(kept).name)


def damaged(whole):
    """A file with a part of it cut out, repeated or replaced."""
    places = st.integers(0, len(whole))
    junk = st.binary(max_size=6) | st.sampled_from(
        [b'"', b"\n", b"\t", b",", b"null", b"[]", b"-1", b"1e999"]
    )
    return st.builds(
        lambda a, n, new: whole[:a] + new + whole[a + n :], places, st.integers(0, 12), junk
    )


PAIR_ROWS = [PAIRS, ("1", "en", "A b.", "C b."), ("1", "fr", "D e.", "F e.")]
WHOLE_FILES = [
    *(form(rows).encode() for form in (separated, json_lines) for rows in (ROWS, PAIR_ROWS)),
    *(TSV.encode("utf-16"), TSV.encode(), gzip.compress(TSV.encode(), mtime=0), workbook(ROWS)),
]


@settings(seeded, max_examples=600)
@given(st.one_of(st.binary(max_size=40), *map(damaged, WHOLE_FILES)), st.sampled_from([None, 0, 2]))
def test_any_file_gives_a_result_or_a_message(save, tmp_path, content, header):
    path = save(content, "en.csv")
    save(content, "fr.txt")
    assigned = explorer.assign(path, {"en": 1, "fr": 2}, header)
    for read in (
        lambda: parallel_text(path),
        lambda: parallel_text(assigned),
        lambda: parallel_text(tmp_path),
        lambda: records(path, PAIRS),
    ):
        with contextlib.suppress(ExplorerError):
            assert read()


SAVED = [
    (Path(__file__).parent / f"saved/{name}-v1.json").read_bytes()
    for name in ("cka_traps", "probe", "compare")
]


@settings(seeded, max_examples=250)
@given(st.one_of(*map(damaged, SAVED)))
def test_any_saved_file_opens_whole_or_gives_a_message(save, content):
    try:
        result = explorer.load(save(content, "saved.json"))
    except ExplorerError:
        return
    assert (
        result.verdict and result.export("csv") and result.export("tex") and result.export("json")
    )
