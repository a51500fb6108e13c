import gzip
import json

import pytest

from worker.datasets.examples import read_examples
from worker.datasets.layout import Format, Layout
from worker.datasets.records import DataError
from worker.engine.limits import MAX_LABELS, MAX_TEXT_BYTES
from worker.errors import UsageError

EXPECTED = [("Où est ma carte, svp", ("card",)), ('The "fee" is wrong', ("billing",))]
CSV = 'text,label\n"Où est ma carte, svp",card\n"The ""fee"" is wrong",billing\n'
RECORDS = [{"text": text, "label": label} for text, (label,) in EXPECTED]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", *, layout=None, **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        examples = read_examples([path], layout, **options)
        return list(zip(examples.texts, examples.labels, strict=True))

    return read


SAME_EXAMPLES = {
    "plain.csv": CSV,
    "no-suffix": CSV,
    "excel.csv": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old-mac.csv": CSV.replace("\n", "\r"),
    "semicolons.csv": 'sep=;\nText;Label\nOù est ma carte, svp;card\n"The ""fee"" is wrong";billing',
    "title.csv": "Tickets,\nexported in May\n,\n" + CSV + ",\n\n",
    "spaced.csv": ' LABEL , Text \n card , "Où est ma carte, svp"\nbilling, The "fee" is wrong\n',
    "pandas.csv": ',text,label,,\n0,"Où est ma carte, svp",card,,\n1,"The ""fee"" is wrong",billing,,\n',
    "joined.csv": CSV.replace("card\n", "card\n\ufefftext,label\n"),
    "guessed.tsv": 'category\tmessage\ncard\tOù est ma carte, svp\nbilling\tThe "fee" is wrong\n',
    "plain.jsonl": JSON_LINES,
    "gaps.jsonl": "\n" + JSON_LINES.replace("\n", "\r\n \n"),
    "lines.json": JSON_LINES,
    "lists.jsonl": "\n".join(json.dumps({"Text": text, "labels": labels}) for text, labels in EXPECTED),
    "array.json": json.dumps(RECORDS),
    "indented.json": json.dumps(RECORDS, indent=2),
    "array.jsonl": json.dumps(RECORDS),
    "jq.jsonl": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "fasttext.txt": '__label__card Où est ma carte, svp\n\nThe "fee" is wrong __label__billing\n',
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "packed-without-saying": gzip.compress(JSON_LINES.encode()),
}


@pytest.mark.parametrize("name", SAME_EXAMPLES)
def test_every_form_gives_the_same_examples(read, name):
    assert read(SAME_EXAMPLES[name], name) == EXPECTED


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(read, encoding):
    with pytest.raises(DataError, match=r"data\.csv, line [12]: this is not utf-8 text.*--encoding"):
        read(CSV.encode(encoding))
    assert read(CSV.encode(encoding), layout=Layout(encoding=encoding)) == EXPECTED


def test_unknown_encoding_is_bad_usage():
    with pytest.raises(UsageError, match="klingon"):
        Layout(encoding="klingon")


def test_named_columns_are_joined(read):
    layout = Layout(text_columns=["subject", "Body"], label_columns=["queue_name"])
    assert read("Subject,Body,Queue name\nHi,there,a\n", layout=layout) == [("Hi\nthere", ("a",))]


def test_pointers_reach_nested_fields(read):
    layout = Layout(text_columns=["/after/title", "/after/body"], label_columns=["queue"])
    record = {"after": {"title": "Hi", "body": None}, "queue": 7}
    assert read(json.dumps(record), "data.jsonl", layout=layout) == [("Hi", ("7",))]


def test_table_without_header(read):
    layout = Layout(text_columns=["2"], label_columns=["1"], header=False)
    assert read('\na,"one\ntwo"\nb,three\n', layout=layout) == [("one\ntwo", ("a",)), ("three", ("b",))]


def test_format_can_be_forced(read):
    assert read('{"a" __label__x', layout=Layout(format=Format.FASTTEXT)) == [('{"a"', ("x",))]


def test_quotes_are_only_characters_in_tsv_that_does_not_use_them(read):
    texts = ['"Never" he said', '"an open quote', "plain", '5" disk']
    content = "text\tlabel\n" + "".join(f"{text}\ta\n" for text in texts)
    assert [text for text, _ in read(content, "data.tsv")] == texts


def test_half_a_surrogate_pair_and_a_raw_tab_are_read(read):
    assert read('{"text": "cut\toff \\ud83d", "label": 1.0}', "data.jsonl") == [("cut\toff \ud83d", ("1",))]


ROW = '{"text": "fine", "label": "a"}\n'
REFUSALS = [
    ("a.csv", 'text,label\nok,a\n"open,b\nnext,c\n', "line 3: a quote is not closed"),
    ("a.csv", 'text,label\n"two\nlines",a\none, two,b\n', "line 4: expected 2 cells, found 3"),
    ("a.csv", "text,label\nok,a\nforgotten, \n", "line 3: the label is missing"),
    ("a.csv", "Report\nwords,kind\nok,a\n", "line 2: no text column among 'words', 'kind'.*--text-column"),
    ("a.csv", "text,topic,intent\nok,a,b\n", "line 1: the label could be in any of 'topic', 'intent'"),
    ("a.csv", "text,label,label\nok,a,b\n", "line 1: the label could be in any of"),
    ("a.csv", "text,label\nok," + "x" * 201, "line 2: .*200"),
    ("a.csv", "text,label\nok,a\nfine,b\nboth,a|b\n", "line 4: 'a|b' lists 2 labels.*--multi-label"),
    ("a.jsonl", ROW + '\n{"text": "cut', "line 3: broken JSON"),
    ("a.jsonl", ROW + "[1]", "line 2: expected an object"),
    ("a.jsonl", ROW + '{"label": "a"}', "line 2: no text column"),
    ("a.jsonl", ROW + '{"text": {"a": 1}, "label": "a"}', "line 2: 'text' does not hold a string"),
    ("a.jsonl", ROW + '{"text": "x", "label": NaN}', "line 2: the label is missing"),
    ("a.jsonl", ROW + '{"text": "x", "label": {}}', "line 2: a label must be"),
    ("a.jsonl", ROW + '{"text": "x", "labels": ["a", "b"]}', "line 2: this text has 2 labels.*--multi-label"),
    ("a.jsonl", ROW + "[" * 100_000, "line 2: the JSON is nested too deeply"),
    ("a.json", f'[\n{ROW},\n{{"text": "x"}}]', "line 4: no label column"),
    ("a.json", f"[\n{ROW}{ROW}]", "line 3: broken JSON"),
    ("a.json", f"[\n{ROW},", "line 3: broken JSON"),
    ("a.txt", "__label__a fine\nforgotten\n", "line 2: the label is missing"),
    ("a.csv.gz", gzip.compress(CSV.encode())[:-12], "gzip data is damaged"),
    ("a.xlsx", b"PK\x03\x04", "save it as CSV"),
]


@pytest.mark.parametrize(("name", "content", "message"), REFUSALS, ids=[case[2] for case in REFUSALS])
def test_errors_name_the_file_the_line_and_the_cause(read, name, content, message):
    with pytest.raises(DataError, match=f"{name}[,:] .*(?:{message})"):
        read(content, name)


@pytest.mark.parametrize("content", ["", "\n\n", "text,label\n", "[]"])
def test_a_file_without_examples_is_refused(read, content):
    with pytest.raises(DataError, match="no examples in"):
        read(content, "data")


def test_missing_file_is_bad_usage(tmp_path):
    with pytest.raises(UsageError, match=r"gone\.csv: no such file"):
        read_examples([tmp_path / "gone.csv"])


def test_limits(read):
    with pytest.raises(DataError, match=f"line {MAX_LABELS + 2}: more than 1,000 different labels"):
        read("text,label\n" + "".join(f"x,{number}\n" for number in range(2 * MAX_LABELS)))
    longest = "é" * (MAX_TEXT_BYTES // 2)
    assert read(f"text,label\n{longest},a\n") == [(longest, ("a",))]
    with pytest.raises(DataError, match="line 2: the text is longer than 16 MiB"):
        read(f"text,label\n{longest}.,a\n")


def test_nothing_is_left_out_in_silence(read, caplog):
    content = 'Title\ntext,label\n"open,a\nkept,b\n ,b\nunlabelled,\n'
    assert read(content, skip_bad_rows=True) == [("kept", ("b",))]
    for expected in (
        "above the header in line 2",
        "bad rows: 2",
        "line 3: a quote",
        "line 6: the label",
        "line 5",
    ):
        assert expected in caplog.text


def test_skipping_bad_rows_never_drops_texts_for_having_several_labels(read):
    with pytest.raises(DataError, match="--multi-label"):
        read("__label__a __label__b both", "data.txt", skip_bad_rows=True)


@pytest.mark.parametrize(
    ("name", "content", "layout"),
    [
        ("a.csv", 'text,labels\nx,"a, b"', Layout()),
        ("a.csv", "text,labels\nx,a|b|A", Layout()),
        ("a.csv", "text,labels\nx,\"['a', 'b']\"", Layout()),
        ("a.csv", "text,labels\nx,a b", Layout(label_separator=" ")),
        ("a.csv", "text,one,two,three\nx,a,b,", Layout(label_columns=["one", "two", "three"])),
        ("a.csv", "text,label\nx,a\nx,b", Layout()),
        ("a.jsonl", '{"text": "x", "labels": ["a", " b ", "B"]}', Layout()),
        ("a.txt", "__label__a __label__b x", Layout()),
    ],
)
def test_ways_to_give_several_labels(read, name, content, layout):
    assert read(content, name, layout=layout, multi_label=True) == [("x", ("a", "b"))]


def test_a_label_may_hold_a_comma(read):
    assert read('text,label\nx,"Food, drink"\ny,Food\n') == [("x", ("Food, drink",)), ("y", ("Food",))]


def test_a_label_that_looks_mistyped_is_pointed_out(read, caplog):
    read("text,label\nw,card\nx,card.\ny,c\nz,c++\n")
    assert [message.partition(", ")[2] for message in caplog.messages] == [
        "line 3: the label 'card.' is like 'card', but counts as another."
    ]


def test_folder_for_each_label(tmp_path, caplog):
    files = {
        "spam/2.txt": "win",
        "spam/1.txt": "buy",
        "ham/1.txt": "\ufeffhello",
        "ham/.DS_Store": "",
        "README": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "ham/loop").symlink_to(tmp_path)
    examples = read_examples([tmp_path])
    assert (examples.texts, examples.labels) == (["hello", "buy", "win"], [("ham",), ("spam",), ("spam",)])
    assert "'README'" in caplog.text

    (tmp_path / "spam/3.txt").write_bytes(b"ok\n\xff")
    with pytest.raises(DataError, match=r"spam/3\.txt: line 2: this is not utf-8"):
        read_examples([tmp_path])
    with pytest.raises(DataError, match="a folder of texts for each label"):
        read_examples([tmp_path / "spam"])
