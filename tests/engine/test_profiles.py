"""The shipped models, on model-written and model-labelled texts of the kinds that really arrive."""

import unicodedata

import pytest

from worker import Classifier
from worker.engine import modelfile

SENTENCES = {
    "en": "The delivery driver left the box outside in the rain",
    "de": "Die Rechnung für März wurde leider doppelt abgebucht",
    "fr": "Je n'ai toujours pas reçu le remboursement promis",
    "es": "El técnico no vino a la hora que habíamos acordado",
    "pt": "Não consigo acessar a minha conta desde ontem à noite",
    "pl": "Przesyłka dotarła uszkodzona i brakuje jednej części",
    "tr": "Siparişim iki haftadır kargoya verilmedi",
    "vi": "Tôi muốn đổi địa chỉ giao hàng cho đơn này",
    "ru": "Приложение закрывается сразу после обновления",
    "uk": "Застосунок не відкривається після оновлення",
    "el": "Η παραγγελία μου δεν έχει φτάσει ακόμα",
    "ar": "لم يصلني رمز التحقق على هاتفي حتى الآن",
    "hi": "मेरा सामान अभी तक नहीं पहुंचा है",
    "th": "สินค้ายังมาไม่ถึงเลยครับ",
    "ko": "비밀번호를 잊어버려서 로그인할 수 없습니다",
    "ja": "パスワードを忘れてログインできません",
    "zh": "我的订单到现在还没有发货",
    "sw": "Sijapokea mzigo wangu tangu wiki iliyopita",
}
ARRIVALS = {
    "plain": lambda text: text,
    "capitals": str.upper,
    "decomposed": lambda text: unicodedata.normalize("NFD", text),
    "full width": lambda text: "".join(chr(ord(one) + 0xFEE0) if "A" <= one <= "z" else one for one in text),
    "entities": lambda text: text.encode("ascii", "xmlcharrefreplace").decode(),
    "page": '<html><style>body {{ font-family: serif }}</style><p title="from the client">{}</p>'.format,
    "coloured": "\x1b[1;32m{}\x1b[0m\r\n\x00".format,
    "links": "https://example.com/help/where-is-my-order-right-now {} customer.service@example.com".format,
    "identifiers": "order_number=7c9e6679-7425-40de-944b-e07fc1f90ae7 {} getShippingAddress()".format,
    "cut emoji": "\ufeff{} 😡\ud83d".format,
    "after an opening": lambda text: (
        "Forwarded by the help desk, see the message below. " * 3 + (text + " ") * 3000
    ),
}


@pytest.fixture(scope="module")
def language():
    return Classifier.load("builtin:language")


@pytest.mark.parametrize("arrival", ARRIVALS)
def test_sentences_however_they_arrive(language, arrival):
    guesses = language.predict(map(ARRIVALS[arrival], SENTENCES.values()))
    assert [guess.label for guess in guesses] == list(SENTENCES)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Samsung Galaxy Watch Ultra 充不进电", "zh"),
        ("Microsoft Surface Laptop 화면이 꺼져요", "ko"),
        ("Google Pixel Buds Pro не заряжаются", "ru"),
        ("мой iphone pro max не включается", "ru"),
        ("We met in 北京 last summer and stayed in touch", "en"),
        ("請問這個商品什麼時候會補貨", "zh"),
        ("東京駅構内の工事情報", "ja"),
        ("ﾊﾟｽﾜｰﾄﾞｦ ﾜｽﾚﾏｼﾀ", "ja"),
        ("toi muon huy don hang nay", "vi"),
        ("Guten Morgen", "de"),
        ("Gracias", "es"),
        ("Thanks", "en"),
    ],
)
def test_mixed_and_short_texts(language, text, expected):
    assert language.predict([text])[0].label == expected


@pytest.mark.parametrize(
    "text",
    [
        *("", "  \n", "12 345,67", "👍🎉", "www.example.org/a", "ann@example.com", "<br><hr/>", "!!! ???"),
        *(
            "7c9e6679-7425-40de-944b-e07fc1f90ae7",
            "asdfghjkl",
            "sdkfjh skdjfh wqrtp",
            "zzzzzzzz",
            "фывапролд",
        ),
        "ᏌᏊ ᎢᏳᎾᎵᏍᏔᏅ",
    ],
)
def test_text_with_no_known_language_gets_an_abstention(language, text):
    assert language.predict([text])[0].label is None


def test_candidates_can_be_narrowed(language):
    assert language.predict([SENTENCES["uk"]], labels=["ru", "en"], min_confidence=0)[0].label == "ru"


def test_the_language_model_keeps_its_promises(language):
    assert len(language.labels) >= 130
    assert modelfile.locate("builtin:language").stat().st_size <= 25_000_000


def test_the_language_model_takes_a_correction(language):
    model, text = language.copy(), "Gde je moj paket, čekam već dve nedelje"
    model.learn([text], ["sr"])
    assert [guess.label for guess in model.predict([text, *SENTENCES.values()])] == ["sr", *SENTENCES]


def test_support_intents():
    support = Classifier.load("builtin:support")
    guesses = support.predict(
        ["My new card still has not arrived", "How do I change my PIN?", SENTENCES["de"]]
    )
    assert len(support.labels) == 77
    assert [guess.label for guess in guesses] == ["card_arrival", "change_pin", None]
