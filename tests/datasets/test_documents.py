import pytest

from worker.datasets.formats import read_records
from worker.datasets.layout import Layout


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a", "[INFO] started\n\n{braces} too", ["[INFO] started", "", "{braces} too"]),
        ("a", "Sorry, message\nnext", ["Sorry, message", "next"]),
        ("a", '["Important"] read this\nnext', ['["Important"] read this', "next"]),
        ("a", "id,text\n1,one\n2,\n", ["one", ""]),
        ("a.csv", 'Text\none, two\n"three\nfour"\n', ["one, two", "three\nfour"]),
        ("a", '["one", {"text": "two"}]', ["one", "two"]),
        ("a.jsonl", '"one"\n\n{"text": 2}\n{"text": null}', ["one", "2", ""]),
        ("a", "__label__x one\ntwo", ["one", "two"]),
    ],
)
def test_unlabelled_files(tmp_path, name, content, expected):
    (tmp_path / name).write_text(content)
    batches = list(read_records(tmp_path / name, Layout(), labelled=False))
    assert [text for batch in batches for text in batch.texts] == expected
    assert not any(batch.problems for batch in batches)


def test_a_large_table_comes_in_batches(tmp_path):
    path = tmp_path / "large.csv"
    path.write_text("id,text\n" + "".join(f'{number},"{"word " * 50}\nmore"\n' for number in range(10_000)))
    batches = list(read_records(path, Layout(), labelled=False))
    assert max(len(batch.texts) for batch in batches) < 5_000
    assert [record_id for batch in batches for record_id in batch.ids] == list(map(str, range(10_000)))
    assert batches[-1].places[-1] == 20_000


def test_rows_after_an_open_quote_are_still_read(tmp_path):
    path = tmp_path / "quotes.csv"
    # Each of the last lines closes the quote before it and opens another.
    path.write_text('id,text\n1,"open\n2,fine\n3,"two\nlines"\n' + '4","x\n' * 50_000)
    batches = list(read_records(path, Layout(), labelled=False))
    assert (batches[0].texts[:3], batches[0].places[:4]) == (["", "fine", "two\nlines"], [2, 3, 4, 6])
    assert sum(len(batch.problems) for batch in batches) == 50_001
