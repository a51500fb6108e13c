import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.published import reference
from worker import Classifier
from worker.errors import UsageError

SAMPLES = {
    "en": "the weather is fine and the children are playing in the garden with their friends",
    "de": "das wetter ist schön und die kinder spielen mit ihren freunden im garten",
    "ru": "погода хорошая и дети играют в саду со своими друзьями",
}
LENGTHS = range(1, 6)


def ranked(text):
    return reference.best_first(reference.word_grams(text, LENGTHS, padded=False))[:120]


def write(folder, line="{gram}\n"):
    folder.mkdir(exist_ok=True)
    for name, text in SAMPLES.items():
        grams = enumerate(ranked(text))
        lines = (line.format(gram=gram.replace(" ", "_"), count=(500 - place) // 4) for place, gram in grams)
        (folder / f"{name}.lm").write_bytes("".join(lines).encode())
    return folder


def leading(folder, content):
    (write(folder) / "aa.lm").write_text(content, "utf-8")
    return Classifier.from_textcat([folder]).info(leading=20).profiles[0].leading


def test_distances_are_those_to_the_fingerprints(tmp_path):
    model = Classifier.from_bytes(Classifier.from_textcat([write(tmp_path)]).to_bytes())
    text = "the children are in the garden"
    sure, mashed = model.predict([text, "qxzv wkjh bnmp"], top=3)
    assert {one.label: one.score for one in sure.top} == {
        name: reference.distance(ranked(text), ranked(sample), 120) for name, sample in SAMPLES.items()
    }
    assert (sure.label, mashed.label) == ("en", None)


@pytest.mark.parametrize("line", ["{gram}\t {count}\n", "{gram} {count}\r\n", "{gram}  \n\n", "{gram}\r"])
def test_layouts_give_one_model(tmp_path, line):
    plain, other = write(tmp_path / "plain"), write(tmp_path / "other", line)
    (other / "en.lm").write_bytes(b"\xef\xbb\xbf" + (other / "en.lm").read_bytes())
    (other / "ru.lm").rename(other / "ru.LM")
    (other / "._en.lm").write_bytes(b"\xff")
    assert Classifier.from_textcat([other]).to_bytes() == Classifier.from_textcat(plain.iterdir()).to_bytes()


def test_ngrams_are_cleaned_as_texts_are(tmp_path):
    assert leading(tmp_path, "_\nTh\nth\ns,_\n,\na.b\nﬁ\nा\n") == [" ", "th", "s ", "fi", "ा"]


def test_counts_decide_the_order(tmp_path):
    assert leading(tmp_path, "a 1\nc 7\nb 7\n") == ["c", "b", "a"]


def test_an_imported_model_learns_another_language(tmp_path):
    model = Classifier.from_textcat([write(tmp_path)])
    model.learn(["hace buen tiempo y los niños juegan en el jardín con sus amigos"], ["es"])
    assert [one.label for one in model.predict(["los niños juegan", "die kinder spielen"])] == ["es", "de"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no n-grams"),
        (b"1\n2\n", "no n-grams"),
        (b"a 3\nb three\n", "line 2: expected an n-gram"),
        (b"a\n\nlanguage\n", "line 3: expected an n-gram"),
        (b"caf\xe9\n", "not UTF-8"),
        pytest.param(b"a\n" * 600_000, "too large", id="large"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, content, cause):
    (write(tmp_path) / "bad.lm").write_bytes(content)
    with pytest.raises(UsageError, match=rf"bad\.lm.*{cause}"):
        Classifier.from_textcat([tmp_path])


def test_a_bad_choice_of_files_is_refused(tmp_path):
    one, other = write(tmp_path / "one"), write(tmp_path / "other")
    for paths, cause in [
        ([tmp_path], "holds no .lm files"),
        ([one, other], "would both be the label 'de'"),
        ([one, tmp_path / "absent.lm"], "cannot read"),
    ]:
        with pytest.raises(UsageError, match=cause):
            Classifier.from_textcat(paths)


@given(st.lists(st.text(st.characters(codec="utf-8") | st.sampled_from("_aﬃ \t1"), max_size=6), max_size=6))
def test_any_lines_give_a_model_or_a_refusal(tmp_path_factory, lines):
    folder = write(tmp_path_factory.getbasetemp() / "fingerprints")
    (folder / "any.lm").write_text("\n".join(lines), "utf-8")
    try:
        model = Classifier.from_textcat([folder])
    except UsageError as error:
        assert "any.lm" in str(error)
    else:
        assert Classifier.from_bytes(model.to_bytes()).info().profiles == model.info().profiles
