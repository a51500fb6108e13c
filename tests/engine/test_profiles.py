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
        ("Hello", "en"),
        ("bye bye", "en"),
        ("hola", "es"),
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


@pytest.mark.parametrize(
    "text",
    [
        "bhai mera order abhi tak nahi aaya kya karu",
        "u menya ne rabotaet prilozhenie posle obnovleniya",
        "kalimera, den mporo na vro tin paraggelia mou",
        "ana 3ayez arga3 el montag da law sama7t",
        "kheili mamnoon az komaket",
        "kono shouhin wo henpin shitai desu",
        "wo bu zhidao ni zai shuo shenme",
        "enakku innum parcel varala",
        "Yumi mas wok tugeta blong mekem vilej i gud",
        "Kuv xav mus tom khw yuav zaub thiab nqaij",
        "Ndefwaya ukuya ku musumba mailo ulucelo",
    ],
)
def test_romanised_text_and_other_languages_get_an_abstention(language, text):
    assert language.predict([text])[0].label is None
    assert language.predict([text], min_confidence=0)[0].label in language.labels


@pytest.mark.parametrize(
    "text",
    [
        *("Hi", "bye", "yo", "ok", "haha", "hi hi", "Ahmed Ali", "Lagos, Oslo, Kyoto, Bogota, Perth"),
        *("Kwame Mensah, Aiko Tanaka, Piotr Nowak", "Toyota Honda Nissan Mazda"),
    ],
)
def test_greetings_and_names_get_no_rare_language(language, text):
    assert language.predict([text])[0].label in (None, "en")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Lepo vreme je danas, deca se igraju napolju", "sr"),
        ("Лепо време је данас, деца се играју напољу", "sr"),
        ("Tvrtka je u siječnju zaposlila deset radnika", "hr"),
        ("Kupio sam hljeb i kahvu za hiljadu maraka", "bs"),
        ("Kereta saya rosak di tengah jalan semalam", "ms"),
        ("Mobil saya rusak di tengah jalan kemarin", "id"),
        ("Please ask Małgorzata Wiśniewska and Łukasz Żak to sign", "en"),
    ],
)
def test_near_kin_and_foreign_names(language, text, expected):
    assert language.predict([text])[0].label == expected


def test_naming_a_rare_language_lessens_the_others_head_start(language):
    def lead(labels):
        ranking = language.predict(["hi"], labels=labels, top=len(language.labels)).ranking
        scores = dict(zip(ranking.labels[0].tolist(), ranking.scores[0], strict=True))
        return scores[language.labels.index("en")] - scores[language.labels.index("ts")]

    assert lead(["en", "ts"]) < lead(None)
    guesses = language.predict(["", "Ndza khensa swinene", "!"], labels=["en", "ts"])
    assert [guess.label for guess in guesses] == [None, "ts", None]


def test_backgrounds_are_not_shown(language):
    explanation = language.explain(SENTENCES["de"])
    assert explanation.label == "de"
    assert sum(span.weight for span in explanation.spans) > 0.5
    leading = {profile.label: profile.leading for profile in language.info().profiles}
    assert any("the" in ngram for ngram in leading["en"])


@pytest.mark.parametrize("label", ["hi", "hinglish"])
def test_text_of_a_background_can_be_taught(language, label):
    model, taught = language.copy(), "bhai mera order abhi tak nahi aaya kya karu"
    assert not model.learn([taught], [label])[0].was_right
    model = Classifier.from_bytes(model.to_bytes())
    guesses = model.predict([taught, "kono shouhin wo henpin shitai desu", *SENTENCES.values()])
    assert [guess.label for guess in guesses] == [label, None, *SENTENCES]
    assert model.learn([SENTENCES["fr"]], ["fr"])[0].was_right


def test_candidates_can_be_narrowed(language):
    assert language.predict([SENTENCES["uk"]], labels=["ru", "en"], min_confidence=0)[0].label == "ru"


def test_the_language_model_keeps_its_promises(language):
    assert len(language.labels) >= 130
    assert modelfile.locate("builtin:language").stat().st_size <= 25_000_000


def test_the_language_model_takes_a_correction(language):
    model, text = language.copy(), "Gde je moj paket, čekam već dve nedelje"
    model.learn([text], ["bs"])
    assert [guess.label for guess in model.predict([text, *SENTENCES.values()])] == ["bs", *SENTENCES]


def test_support_intents():
    support = Classifier.load("builtin:support")
    guesses = support.predict(
        ["My new card still has not arrived", "How do I change my PIN?", SENTENCES["de"]]
    )
    assert len(support.labels) == 77
    assert [guess.label for guess in guesses] == ["card_arrival", "change_pin", None]
