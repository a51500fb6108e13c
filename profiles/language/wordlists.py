"""The word lists inside Tesseract's language files, as Debian packs them. They give no frequencies."""

import io
import struct
import tarfile
from zlib import crc32

import numpy as np

from language.vocabularies import is_latin, words_of

# For languages in Latin or Cyrillic letters. The lists for Latin, Malay and Indonesian are too full of other
# languages. Near kin share a list, so that its chance words do not decide between them.
PACKAGES = """
    af:afr az:aze be:bel bg:bul bs:hrv ca:cat cs:ces cy:cym da:dan de:deu en:eng eo:epo es:spa et:est eu:eus
    fi:fin fr:fra ga:gle gl:glg hr:hrv hu:hun is:isl it:ita kk:kaz lt:lit lv:lav mi:mri mk:mkd mn:mon nb:nor
    nl:nld nn:nor pl:pol pt:por ro:ron ru:rus sk:slk sl:slv sq:sqi sr:srp sr-Latn:srp-latn sv:swe sw:swa
    tl:fil tr:tur uk:ukr yo:yor
"""
PACKAGES = dict(pair.split(":") for pair in PACKAGES.split())
MOST_LISTED = 40_000  # Of a language, in its profile. More take room and add nothing.
WORD_GRAPH, ALPHABET = 19, 21  # Places in a file's table of parts.
LAST_EDGE, ENDS_WORD = 1, 4


def trained_data(package):
    archive = package.read_bytes()
    start = archive.index(b"data.tar.xz") + 60  # The size of a member's header.
    with tarfile.open(fileobj=io.BytesIO(archive[start:])) as files:
        return next(files.extractfile(file).read() for file in files if file.name.endswith(".traineddata"))


def tesseract_words(package):
    """Every path through the graph of words. An edge packs its next node, three flags and a letter."""
    data = trained_data(package)
    offsets = np.frombuffer(data, "<i8", ALPHABET + 1, 4).tolist()
    _, letter_count, edge_count = struct.unpack_from("<hii", data, offsets[WORD_GRAPH])
    edges = np.frombuffer(data, "<u8", edge_count, offsets[WORD_GRAPH] + 10).tolist()
    lines = data[offsets[ALPHABET] :].split(b"\n", letter_count + 1)[1:-1]
    letters = [line.split(b" ")[0].decode() for line in lines]
    bits, unvisited = letter_count.bit_length(), [(0, "")]
    while unvisited:
        place, beginning = unvisited.pop()
        rest, letter = divmod(edges[place], 1 << bits)
        node, flags = divmod(rest, 8)
        word = beginning + letters[letter]
        if flags & ENDS_WORD:
            yield word
        if node:
            unvisited.append((node, word))
        if not flags & LAST_EDGE:
            unvisited.append((place + 1, beginning))


def read_lists(corpora):
    """A sample of each language's words, without names, abbreviations, other scripts and English."""
    lists = {}
    for language, name in PACKAGES.items():
        package = corpora / f"tesseract/tesseract-ocr-{name}_1%3a4.1.0-2_all.deb"
        plain = [word for word in tesseract_words(package) if word.isalpha() and word.islower()]
        words = words_of({name: plain})
        latin = 2 * sum(map(is_latin, words)) > len(words)
        lists[language] = {word for word in words if len(word) > 3 and is_latin(word) == latin}
    return {
        language: sorted(words if language == "en" else words - lists["en"], key=shuffled)[:MOST_LISTED]
        for language, words in lists.items()
    }


def shuffled(word):
    return crc32(word.encode()), word
