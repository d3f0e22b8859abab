"""Files as people save them give the clean file's result, or a message that says what to mend."""

import csv
import gzip
import io
import json
from pathlib import Path

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from explorer.data import decoding, user_tables
from explorer.data.text import normalise
from explorer.data.user_tables import Record, parallel_text, records
from explorer.errors import ExplorerError
from explorer.runtime import limits

STARTER = Path(user_tables.__file__).parent / "starter"
CLEAN = {"eng_Latn": ["Yes, I do.", "It is hot."], "fra_Latn": ["Oui.", "C'est l'été."]}
ROWS = [["en", "fr"], ["Yes, I do.", "Oui."], ["It is hot.", "C'est l'été."]]
TSV = "".join("\t".join(row) + "\n" for row in ROWS)
PAIRS = ("id", "language", "acceptable", "unacceptable")

seeded = settings(
    derandomize=True, max_examples=40, deadline=None, suppress_health_check=list(HealthCheck)
)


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


@pytest.mark.parametrize(
    ("encoding", "language", "cause"),
    [
        ("cp1252", "spa_Latn", "line 41: this line is UTF-8"),
        ("cp1251", "rus_Cyrl", "line 41: this line is UTF-8"),
        ("gbk", "zho_Hans", "cannot be told"),
    ],
)
def test_a_file_of_two_encodings_is_refused(save, encoding, language, cause):
    lines = [s for s in parallel_text(STARTER / "sentences.tsv")[language] if not s.isascii()]
    data = "\n".join(lines[:40]).encode(encoding) + f"\n{lines[40]}".encode()
    assert cause in refusal(decoding.read_text, save(data))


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
        ("en,es\nTomorrow,Mañana\n".encode("cp1252"), "line 2: this is not text, or its encoding"),
        (gzip.compress(TSV.encode(), mtime=0)[:-9], "damaged gzip"),
        (b"PK\x03\x04 cut short", "damaged"),
        ("Hello.,Salut.\n", "line 1: the header “Hello.,Salut.” names fewer than two"),
        ("en,fr,French\na,b,c\n", "line 1: “fr” and “French” are both French"),
        ("id,en,fr\nkucing,cat,chat\n", "labels or Indonesian"),
        ("en,fr\na,b\nYes, I do.,Oui.\n", "line 3: the row has 3 cells"),
        ("en,fr\na,b\nYes, I do.,\n", "line 3: the row has 3 cells"),
        ("en,fr,de\na,b,c\na,c\n", "line 3: the row ends before the column “de”"),
        ('Title\nen,fr\n"a,b\nc,d\n', "line 3: a quote opens a cell"),
        ('en,fr\n"a,b\nc,d\ne",f\n', "line 2: a quote opens here and closes on line 4"),
        ('{"en": "a", "fr": "b"}\n{"en": \n', "line 2: this is not a JSON object"),
        ('{"en": "a", "fr": "b", "en": "c"}', "line 1: the key “en” occurs twice"),
        ('{"en": ["a"], "fr": "b"}', "line 1: “en” holds a list"),
        ('{"en": "\\ud800", "fr": "b"}', "line 1: “en” holds a NUL or half"),
        pytest.param(workbook(ROWS, ROWS), "Keep one of the sheets", id="two sheets"),
        pytest.param(workbook([*ROWS, ["#NAME?", "a"]]), "line 4: “en” holds", id="error cell"),
    ],
)
def test_refusals_name_file_cause_and_line(save, content, message):
    said = refusal(parallel_text, save(content))
    assert said.startswith("table.csv")
    assert message in said


def test_a_folder_or_a_missing_file_is_refused(tmp_path):
    assert "is a folder" in refusal(records, tmp_path, PAIRS)
    assert "gone.csv cannot be read" in refusal(parallel_text, tmp_path / "gone.csv")


@pytest.mark.parametrize(
    ("limit", "content", "message"),
    [
        ("FILE_BYTES", TSV, "larger than the limit"),
        ("UNPACKED_BYTES", gzip.compress(TSV.encode()), "unpacks to more"),
        ("UNPACKED_BYTES", workbook(ROWS), "unpacks to more"),
        ("TABLE_ROWS", TSV, "limit of 1 rows"),
        ("TABLE_ROWS", workbook(ROWS), "limit of 1 rows"),
    ],
    ids=range(5),
)
def test_limits(save, monkeypatch, limit, content, message):
    monkeypatch.setattr(limits, limit, 1)
    assert message in refusal(parallel_text, save(content))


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
    assert "en.txt has 3 lines and fr.txt has 2" in refusal(parallel_text, tmp_path)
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
        ("id,ID,language\n1,1,fr\n", "line 1: two columns are called “id”"),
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
