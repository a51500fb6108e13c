"""The writer's own words, apart from quotes, signatures, code and markup."""

import os
import random
import subprocess
import sys

import numpy as np
import pytest

from tests.engine.samples import accuracy, labelled, tickets
from worker import Classifier
from worker.engine.characters import Rules
from worker.engine.mail import vocabulary
from worker.engine.mail.own_words import kinds_set_aside, words_that_count
from worker.engine.mail.phrases import lexicon
from worker.engine.refined.method import Refined
from worker.engine.texts import TextBatch, pack

OWN, WHOLE = Rules("words", own_words=True), Rules("words")
BODY = "The parcel arrived broken"
EARLIER = "Your invoice is overdue"
NOTICE = (
    "This e-mail is confidential and meant for the addressee only.\n"
    "If you received it in error, please notify the sender."
)
PYTHON_TRACE = (
    'Traceback (most recent call last):\n  File "/srv/app.py", line 4, in run\n    fetch(order)\n'
    "ConnectionError: the server went away"
)
JAVA_TRACE = (
    "java.lang.IllegalStateException: pool closed\n\tat com.example.Pool.take(Pool.java:41)\n"
    "Caused by: java.io.IOException: broken pipe\n\tat com.example.Net.send(Native Method)\n\t... 12 more"
)


def words(text, rules=OWN):
    cleaned = TextBatch([text]).cleaned(rules)
    return cleaned.string(*cleaned.bounds).strip()


ABOVE = [
    "Hi,",
    "hi alex,",
    "Dear Sir or Madam,",
    "Hello Support Team!\n\nI hope you are well.",
    "Alex,",
    "Sehr geehrte Damen und Herren,",
    "Sehr geehrter Herr Dr. Mustermann,",
    "Bonjour à tous,",
    "Buenos dias:",
    "Здравствуйте, Имя!",
    "山田様\nいつもお世話になっております。",
    "张先生，您好！",
    f"On 3 Mar 2026, at 09:14, Support wrote:\n> {EARLIER}\n",
    f"Alex Example writes:\n>> {EARLIER}\n> 100 EUR is a lot",
    f'[quote="alex, post:3"]\n{EARLIER}\n[quote]nested[/quote] more\n[/quote]',
    "From: alex@example.com\nX-Mailer: Some Program 2\nTo: help@example.com\nSubject:\n",
]
BELOW = [
    "Best regards,\nAlex Example\nHead of card payments\nExample Ltd.\n\n+44 20 7946 0000",
    "Thanks, Alex\nExample Ltd",
    "thanks in advance\nalex",
    "Thanks and regards\n\nAlex Example | Sales manager",
    "Best,\nAlex",
    "Mit freundlichen Gruessen\nMax Mustermann\nMusterstraße 1, 12345 Musterstadt",
    "Mit freundlichen Grüßen\ni. A. Max Mustermann\nMuster GmbH\nTel. 030 0000",
    f"> {EARLIER}, and we will send the second reminder to your addre=\nss next week",
    "Cordialement,\nPrénom Nom",
    "С уважением,\nИмя Фамилия\nтел. 000-00-00",
    "よろしくお願いいたします。\n山田",
    "-- \nAlex\nWhy not visit my page?",
    "--\nAlex Example\nExample Ltd",
    "\nAlex Example\nAccounts payable\nalex@example.com",
    "Sent from my iPhone",
    "Sent from my Samsung Galaxy smartphone.",
    "Von meinem iPad gesendet",
    "Get Outlook for iOS<https://example.com/app>",
    "发自我的iPhone",
    f"\n{NOTICE}",
    f"Regards\nAlex\n\nAny use by others than the intended recipient is prohibited.\n\n{NOTICE}",
    "Diese E-Mail enthält vertrauliche Informationen. Wenn Sie nicht der richtige Adressat sind ...",
    f"> {EARLIER}",
    f"|> {EARLIER}",
    f"On Tue, 3 Mar 2026 at 09:14, Support <\nhelp@example.com> wrote:\n\n> {EARLIER}",
    f"On 3/3/26 9:14 AM, Support wrote:\n{EARLIER}",
    f"Am 03.03.2026 um 09:14 schrieb Support:\n> {EARLIER}",
    f"Le mar. 3 mars 2026 à 09:14, Support <help@example.com> a écrit\xa0:\n> {EARLIER}",
    f"вт, 3 мар. 2026 г. в 09:14, Support <help@example.com>:\n> {EARLIER}",
    f"在 2026年3月3日 09:14，客服 写道：\n{EARLIER}",
    f"-----Original Message-----\n{EARLIER}",
    f"________\nFrom: Support\nSent: Tuesday\nTo: A; B;\n C\nSubject: Your bill\n\n{EARLIER}",
    f"*Von:* Support\n*Gesendet:* Dienstag\n*An:* Alex\n*Betreff:* Rechnung\n{EARLIER}",
    f"De : Support\nEnvoyé : mardi\nÀ : Alex\nObjet : Facture\n\n{EARLIER}",
    f"发件人：客服\n收件人：张\n主题：账单\n\n{EARLIER}",
    f"---------- Forwarded message ---------\nFrom: <help@example.com>\nDate: Tuesday\n\n{EARLIER}",
    f"Begin forwarded message:\n\n> From: Support\n> Subject: Your bill\n>\n> {EARLIER}",
    "```sh\nmake install\n\n> done\n```",
    "~~~\nmake install\n~~~",
    "[code]make install[/code]",
    PYTHON_TRACE,
    JAVA_TRACE,
    "TypeError: x is undefined\n    at load (/srv/app.js:1:2)\n    at async run (/srv/app.js:9:1)",
    "![a screenshot|690x388](upload://abc.png) [img]http://example.com/a.png[/img] [cid:image001.png]",
]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "text", [f"{above}\n{BODY}" for above in ABOVE] + [f"{BODY}\n{below}" for below in BELOW]
)
def test_only_the_body_is_left(text, newline):
    assert words(text.replace("\n", newline)) == words(BODY)


@pytest.mark.parametrize(
    "text",
    [
        f"<div>Hi Alex,</div><div><br></div><div>{BODY}</div><div>Viele Gr&uuml;&szlig;e<br><b>Max</b></div>",
        f'{BODY}<div class="gmail_quote"><div>{EARLIER}</div> again</div>',
        '<div class="gmail_quote"><div>On 3 Mar 2026 at 9:14 Help &lt;<a href="x">help@example.com</a>&gt; '
        f"wrote:<br></div><blockquote>{EARLIER}</blockquote><div>{BODY}</div><blockquote>So</blockquote></div>",
        f"<style>\np {{}}\n> a\n</style><p>{BODY}</p><hr><div><b>From:</b> Support<br>\n<b>To:</b> Alex<br>\n"
        f"<b>Subject:</b> Bill</div><p>{EARLIER}</p>",
        f"{BODY}<br>&gt; {EARLIER}<pre><code>make\ninstall</code></pre>",
        "The [parcel](https://example.com/track?id=1) arrived [b][url=http://example.com]broken[/url][/b]",
        f"Hi Alex, {BODY}\nThanks",
        f"> {EARLIER}\nThe parcel\n> Pay ```now``` or later\narrived broken\n\nCheers\nAlex",
    ],
)
def test_markup_and_inline_replies(text):
    assert words(text) == words(BODY)


@pytest.mark.parametrize(
    "line",
    [
        "Thanks, but my card is still blocked",
        "Thanks for nothing",
        "Thank you for the refund of last week",
        "Hi my card is lost",
        "HELLO CARD BLOCKED",
        "Dear customer service never answers",
        "Morning deliveries come late",
        "Best Buy",
        "Regards to the invoice: wrong amount",
        "Danke, aber die Karte geht nicht",
        "谢谢但是卡丢了",
        "> 100 EUR was taken",
        "> €50 in fees",
        "The bank wrote:",
        "On 3 March 2026 at 10:30 I wrote:",
        "I wrote to help@example.com on 3/3/26 at 10:30:",
        "From: London\nTo: Paris\nDate: 3 May",
        "Sent from my savings account",
        "Sent from my iPhone but never arrived",
        "This message is confidential: my card was sent to the wrong recipient in error",
        "Important: delete the account",
        "Original message never came",
        "at example.com the page fails (always)",
        "Error: card declined",
        "Product Name\nOrder 123456",
        "calls[0](x) fails, as does ``` alone",
        "~~~~~~\nsale today\n~~~~~~",
    ],
)
def test_a_sentence_that_looks_like_boilerplate_is_kept(line):
    for text in f"{line}\n{BODY}", f"{BODY}\n{line}\n{BODY}", f"{BODY}\n\n{line}":
        assert words(text) == words(text, WHOLE)


@pytest.mark.parametrize(
    "after", ["PS: card blocked", "My card is blocked", "Order 123 came two weeks late.", "Card blocked?"]
)
@pytest.mark.parametrize("closing", ["Thanks!", "Regards\nAlex\n", "--", "Sent from my iPhone"])
def test_the_writer_may_go_on_after_a_closing(closing, after):
    assert words(f"{BODY}\n{closing}\n{after}") == words(f"{BODY} {after}")


def test_what_only_resembles_an_earlier_message_is_kept():
    form = f"From: alex@example.com\nSubject: Parcel\nMessage: {BODY}\nDate: today"
    assert words(form) == words(f"Parcel Message {BODY}")
    assert words(BODY) in words(f"Two remarks\nOn 3/3/26 9:14, Support wrote:\n: {EARLIER}\n{BODY}")


@pytest.mark.parametrize("text", ["Thank you", "Hi Alex\n", "<p>Good evening</p>", "> what"])
def test_a_lone_line_is_the_message(text):
    assert words(text) == words(text, WHOLE)


@pytest.mark.parametrize("own", ["", "FYI", "Please see below.", "Siehe unten", "Any update on this?"])
def test_the_next_level_counts_where_there_is_little_else(own):
    quoted = f"> Hello,\n> {BODY}\n> Regards\n> Alex\n>> {EARLIER}"
    forwarded = f"From: Alex\nSubject: Parcel\n\nHi,\n{BODY}\n\n-----Original Message-----\n{EARLIER}"
    assert words(f"Hi,\n{own}\nThanks\n\n{quoted}") == words(f"{own} {BODY}")
    assert words(f"{own}\n{forwarded}") == words(f"{own} Parcel {BODY}")
    assert words(f"{own}\n{JAVA_TRACE}") == words(f"{own} {JAVA_TRACE}", WHOLE)


def test_boilerplate_alone_gets_no_label():
    model, text = Classifier.train(*tickets()), f"Hello,\n\nKind regards\nAlex\nInvoice Desk\n\n{NOTICE}"
    assert model.predict([text])[0].label is None


@pytest.mark.parametrize(
    "text",
    [
        "Hi,\nThe information here shows an unauthorized transfer to a recipient added by mistake.",
        "Hello, Card Declined\nThanks",
        "Thanks,\nUnsubscribe",
        "谢谢\n退款\n订单被重复扣款",
        "Thank you so much!\nAlex",
    ],
)
def test_a_message_that_all_looks_like_boilerplate_is_read_whole(text):
    assert words(text) == words(text, WHOLE)
    assert Classifier.empty().learn([text], ["a"])[0].outcome == "learned"


@pytest.mark.parametrize(
    "above",
    [
        "Ticket 48213 (priority high)\nFrom: alex@example.com\nSubject: Help\n",
        "New message from your website\nFrom: Alex\nSubject: Help\n",
        "Sent by the contact form of Example Shop\n\nFrom: Alex\nTo: Shop\nDate: today\nSubject: Help\n",
        "New message from your website\nReply to answer.\n\nFrom: Alex\nTo: Shop\nSubject: Help\n",
        "Neue Nachricht über das Kontaktformular\nVon: Alex\nDatum: heute\nBetreff: Hilfe\n",
        "Bug report\n\nLogin Page\nhttps://example.com/login",
        "Hi,\n\nMobile App\nPhone: Pixel 7",
    ],
)
def test_the_message_below_a_form_or_a_title_is_kept(above):
    assert words(f"{above}\napp crashes on submit").endswith("app crashes on submit")


@pytest.mark.parametrize(
    ("own", "field"), [("I sent the contact form twice", "Date"), ("The contact form crashes", "Sent")]
)
def test_a_reply_that_speaks_of_a_form_is_no_form(own, field):
    assert words(f"{own}\nFrom: Support\n{field}: Tuesday\nSubject: Bill\n\n{EARLIER}") == words(own)


def test_explain_shows_what_was_set_aside():
    text = "Grüß Gott,\nplease refund the invoice\nViele Grüße\nMax\n\n> my parcel\n> is late"
    explanation = Classifier.train(*tickets()).explain(text)
    assert [(one.kind, text[one.start : one.end]) for one in explanation.set_aside] == [
        ("greeting", "Grüß Gott,"),
        ("signature", "Viele Grüße\nMax"),
        ("quote", "> my parcel\n> is late"),
    ]
    assert {text[span.start : span.end] for span in explanation.spans} == {
        "please",
        "refund",
        "the",
        "invoice",
    }


def threads(count, quotes_help, seed=0):
    """Replies that say little under a quote on their subject, or enough under one on another."""
    texts, labels = labelled(count, seed=seed, own_share=0.12 if quotes_help else 0.3, length=12)
    quotes, _ = labelled(count, seed=seed + 100, length=40)
    chooser = random.Random(seed)
    quotes = quotes if quotes_help else chooser.sample(quotes, count)
    return [f"{text}\n> {quote}" for text, quote in zip(texts, quotes, strict=True)], labels


def reads(model):
    return model.info().settings["reads"]


@pytest.mark.parametrize("quotes_help", [True, False])
def test_training_and_learning_find_what_quotes_are_worth(quotes_help):
    texts, labels = threads(600, quotes_help)
    live = Classifier.empty()
    live.learn(texts, labels)
    for model in Classifier.train(texts, labels), live:
        assert reads(model) == ("whole texts" if quotes_help else "the writer's own words")
        assert accuracy(model, *threads(200, quotes_help, seed=1)) > 0.9
        assert bool(model.explain(texts[0]).set_aside) != quotes_help
    assert reads(Classifier.train(texts[:100], labels[:100])) == "the writer's own words"


def test_articles_are_read_whole_but_lone_lines_may_yet_come_in_mail():
    texts, labels = labelled(400)
    assert reads(Classifier.train([text.replace(" ", "\n", 3) for text in texts], labels)) == "whole texts"
    assert reads(Classifier.train(texts, labels)) == "the writer's own words"


def test_the_live_trial_does_not_depend_on_calls_or_restarts():
    texts, labels = threads(400, quotes_help=True)
    texts[5::7] = ["Hi,\nThanks"] * len(texts[5::7])
    at_once, in_parts = Classifier.empty(), Classifier.empty()
    lessons = at_once.learn(texts, labels)
    for start in range(0, len(texts), 17):
        part = slice(start, start + 17)
        in_parts = Classifier.from_bytes(in_parts.to_bytes()).copy()
        assert in_parts.learn(texts[part], labels[part]) == lessons[part]
    assert reads(at_once) == "whole texts"
    assert (in_parts.fingerprint, in_parts.to_bytes()) == (at_once.fingerprint, at_once.to_bytes())


def test_a_model_without_the_rule_reads_whole_texts(monkeypatch):
    monkeypatch.setattr(Refined, "RULES", Rules("words", 1))
    model = Classifier.train(*tickets())
    assert model.predict(["no idea why\n> I forgot my password"], min_confidence=0)[0].label == "login"


def test_the_vocabulary_leaves_room_in_its_table():
    assert np.mean(lexicon().edges != 0) < 0.6


def jumbles(count):
    """Seeded scraps of mail, cut anywhere, among any bytes."""
    chooser = random.Random(0)
    scraps = [
        *ABOVE,
        *BELOW,
        *"\n \n\n > <br> <div> </div> <blockquote> [ ]( ) ``` &gt; & : -- ：".split(" "),
    ]
    scraps += [phrase for listing in vocabulary.PHRASES.values() for phrase in listing.split(",")[:3]]

    def scrap():
        data = chooser.choice(scraps).encode()
        cut = chooser.randrange(len(data) + 1)
        return chooser.choice([data, data, data[:cut], data[cut:], b"\n", b"\n> ", chooser.randbytes(2)])

    return [b"".join(scrap() for _ in range(chooser.randrange(12))) for _ in range(count)]


def kept(texts):
    data, starts, ends = words_that_count(pack(texts), OWN)
    return [data[start:end].tobytes() for start, end in zip(starts, ends, strict=True)]


def test_any_bytes_are_only_blanked_and_alike_whatever_their_neighbours():
    texts = jumbles(5_000)
    packed = pack(texts)
    before, after = packed.data.copy(), words_that_count(packed, OWN).data
    assert np.array_equal(packed.data, before) and np.all((after == before) | (after == ord(" ")))
    assert np.all(after[kinds_set_aside(packed, OWN) > 0] == ord(" "))
    assert kept(texts) == [kept([text])[0] for text in texts]


HOSTILE = [
    "a\n",
    ">",
    "> a\n",
    "[",
    "](",
    "![",
    "[code",
    "[img",
    "[cid:",
    "```a",
    "~~~ ",
    "<",
    "<a b",
    "<!--",
]
HOSTILE += ["<blockquote>a", "<div ", "&", "&a", "From: a\n", "To: a\n", "Thanks\n", "\nAlex\n", "hi ", ":\n"]
HOSTILE += ["This email\n", "at a.b(c)\n", " ", "-", "a wrote:\n> a\n", "<b></b>", "{code", "谢谢"]


@pytest.mark.parametrize("unit", HOSTILE)
def test_hostile_input_takes_linear_time(unit):
    # Anything quadratic would run for hours.
    text = ("a\n" + unit * (2_000_000 // len(unit))).encode()
    assert len(kept([text])[0]) == len(text)


def test_no_index_is_out_of_bounds(tmp_path):
    script = (
        "from tests.engine.test_mail import HOSTILE, OWN, jumbles, kinds_set_aside, pack\n"
        "for text in jumbles(20_000) + [unit * n for unit in HOSTILE for n in (1, 2, 99)]:\n"
        "    kinds_set_aside(pack([text]), OWN)"
    )
    checked = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=os.environ | checked, check=True)
