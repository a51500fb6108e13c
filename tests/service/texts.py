"""A few model-written, model-labelled texts, and a small model trained on them."""

from functools import cache

from worker import Classifier

EXAMPLES = {
    "billing": [
        "my card was charged twice this month",
        "please refund the last invoice",
        "the invoice shows the wrong amount",
        "why was my card charged again",
        "I need a refund for this payment",
        "the payment failed but I was charged",
    ],
    "bug": [
        "the app crashes when I open it",
        "an error appears on the login screen",
        "the screen freezes after the update",
        "the app shows an error and crashes",
        "since the update the button does nothing",
        "it crashes on every start with an error",
    ],
}
BILLING = "refund the invoice, my card was charged twice"
BUG = "the app crashes with an error after the update"


@cache
def small_model(multi_label=False, **renamed):
    pairs = [(text, renamed.get(label, label)) for label, texts in EXAMPLES.items() for text in texts]
    if multi_label:
        pairs += [(f"{a} and {b}", list(EXAMPLES)) for a, b in zip(*EXAMPLES.values(), strict=True)]
    return Classifier.train(*zip(*pairs, strict=True), multi_label=multi_label)
