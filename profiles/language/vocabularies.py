"""From the corpora to the weighted words that each profile is made of."""

import gettext
import gzip
import json
import re
import tarfile
import unicodedata
import zipfile
from collections import Counter, defaultdict
from itertools import chain
from math import inf
from random import Random

from language.languages import LANGUAGES, MOST_WORDS, RARITY
from language.markers import GREETINGS, MARKERS
from language.romanising import WAYS, romanised
from worker.engine.characters import Rules
from worker.engine.texts import TextBatch

RULES = Rules("language", own_words=True)
POOLED_WORDS = 1500  # Of each language in a background.
MOST_NAMES = 12_000
UNACCENTED = 0.15  # The weight of each Latin word as typed without its accents.
STROKES = str.maketrans("đıłø", "dilo")
GREETING, MARKER = 20.0, 6.0  # The weights of a word in GREETINGS and in MARKERS.
QUOTED_ENGLISH, QUOTED_IN_ENGLISH = 0.05, 0.3  # The weights of words that a language only quotes.
# What a language takes from others: a share of each word's weight, and the most that one word may bring.
# Near kin have most words in common, so a rare word that was seen in only one of them says little.
BORROWED = {
    "bs": {"hr": (0.3, inf), "sr-Latn": (0.45, inf)},
    "hr": {"bs": (0.5, inf), "sr-Latn": (0.3, 1)},
    "id": {"ms": (0.3, 0.3)},
    "ms": {"id": (0.3, 0.3)},
    "zh": {"wuu": (0.5, inf), "yue": (0.5, inf)},  # They bring traditional and rarer characters.
}
CAPITALISED_NOUNS = "de", "lb"
CLDR = "cldr/cldr-annotations-full-49.0.0.tgz"
DJANGO = "django/django-5.2.7-py3-none-any.whl"
LOCALES = {"fil": "tl", "no": "nb", "pt_BR": "pt", "sr_Latn": "sr-Latn", "zh-Hant": "zh", "zh_Hans": "zh"}


def records(path):
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def keywords(archive):
    """Each language's words for emoji and symbols, which are a few thousand everyday things."""
    found = {}
    with tarfile.open(archive) as files:
        for file in files:
            if name := re.fullmatch("package/annotations/(.+)/annotations.json", file.name):
                symbols = json.load(files.extractfile(file))["annotations"].get("annotations", {})
                found[name[1]] = {
                    word for one in symbols.values() for words in one.values() for word in words
                }
    for locale, own in found.items():
        yield locale, "cldr", sorted(own if locale == "en" else own - found["en"])


def messages(wheel):
    """Django's translated messages, which have the words of accounts, forms and dates."""
    with zipfile.ZipFile(wheel) as files:
        for name in sorted(files.namelist()):
            if found := re.search("/locale/(.+)/LC_MESSAGES/.+mo$", name):
                catalogue = gettext.GNUTranslations(files.open(name))._catalog
                own = [text for english, text in catalogue.items() if english and text != english]
                yield found[1], "django", [re.sub(r"%\S+|\{.*?}", " ", text) for text in own]


def read(corpora):
    """The sentences of each language, by source. Those of `ru` in Latin letters are under `ru-Latn`."""
    sentences = defaultdict(lambda: defaultdict(list))
    for file in "train", "extra-injongo", "extra-sr-Latn":
        for record in records(corpora / f"lang-train/{file}.jsonl.gz"):
            language, source, _ = record["id"].split("/")
            sentences[language][source].append(record["text"])
    # The only English here that was typed in a hurry. More of it would outweigh the other sources.
    sentences["en"]["banking77"] = [one["text"] for one in records(corpora / "banking77/train.jsonl.gz")[::3]]
    for locale, source, own in chain(keywords(corpora / CLDR), messages(corpora / DJANGO)):
        if own:
            sentences[LOCALES.get(locale, locale)][source] += own
    for language in WAYS:
        random, latin = Random(language), sentences[f"{language}-Latn"]
        for source, own in sentences[language].items():
            latin[source] += (romanised(sentence, language, random) for sentence in own)
    return sentences


def cleaned(texts):
    return TextBatch(texts, shared=False).cleaned(RULES)


def words_of(sources):
    """A word weighs the root of its count in each source: what one repeats says little about another."""
    words = Counter()
    for text in map(cleaned, sources.values()):
        words.update(
            {word: count**0.5 for word, count in Counter(text.string(0, len(text.chars)).split()).items()}
        )
    return words


def commonest(words, count):
    return Counter(dict(words.most_common(count)))


def is_latin(word):
    return word < "\u0370" or "\u1e00" <= word < "\u1f00"


def ijekavian(word, croatian):
    """A Serbian word as its neighbours spell it, who often have `ije` or `je` for its `e`."""
    for e in re.finditer("(?<=[^aeiouj])e(?=.)|(?<=gd|dv|pr|sl)e", word):
        for spelling in "ije", "je":
            if croatian[other := word[: e.start()] + spelling + word[e.end() :]] > croatian[word]:
                return other
    return word


def quoted(language, seen):
    """English quotes the names and words of the widely written languages, and all quote English."""
    if language != "en":
        return dict.fromkeys(commonest(seen["en"], 300), QUOTED_ENGLISH)
    others = (other for other in LANGUAGES if 0 < RARITY[other] <= 3)
    return {word: QUOTED_IN_ENGLISH for other in others for word in commonest(seen[other], 1000)}


def vocabulary(language, seen):
    """`seen` has the words of each language's own sentences."""
    words = seen[language].copy()
    for other, (share, most) in BORROWED.get(language, {}).items():
        for word, weight in seen[other].items():
            words[ijekavian(word, seen["hr"]) if other == "sr-Latn" else word] += min(share * weight, most)
    words.update(dict.fromkeys(GREETINGS.get(language, "").split(), GREETING))
    words.update(dict.fromkeys(MARKERS.get(language, "").split(), MARKER))
    words.update(quoted(language, seen))
    for word, weight in list(words.items()):
        bare = unicodedata.normalize("NFD", word.translate(STROKES)).encode("ascii", "ignore").decode()
        if bare != word and len(bare) == sum(map(str.isalpha, word)):
            words[bare] += UNACCENTED * weight
    # The few words in another script would seem very common among their kind.
    latin = is_latin(max(words, key=words.get))
    words = Counter({word: weight for word, weight in words.items() if is_latin(word) == latin})
    return commonest(words, MOST_WORDS.get(language))


def pooled(languages, seen):
    return sum((commonest(seen[language], POOLED_WORDS) for language in languages), Counter())


def proper_names(sentences):
    """Words of any language that have a capital inside a sentence, and are never written without."""
    found, greetings = {}, set(" ".join(GREETINGS.values()).split())
    for language in LANGUAGES:
        if language not in CAPITALISED_NOUNS:
            text = "\n".join(sentence for own in sentences[language].values() for sentence in own)
            words = re.findall(r"(?<=[\w,] )[^\W\d]+", text)
            plain = greetings.union(words)
            found[language] = [word for word in words if word.istitle() and word.lower() not in plain]
    return commonest(words_of({language: own for language, own in found.items() if own}), MOST_NAMES)
