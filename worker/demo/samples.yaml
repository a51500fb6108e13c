# Messages to an imaginary bank. All are model-written and model-labelled.

# The `examples` setting of the small `team` classifier.
examples:
  cards:
    - My new card has not arrived yet
    - The cash machine swallowed my card
    - How do I activate the card you sent me?
    - I lost my card on the train, please freeze it
    - My card was declined at the supermarket
    - Contactless stopped working on my card
    - Can I order a second card for my partner?
    - My card expires next month, do I get a new one?
    - I forgot the PIN of my card
    - Someone stole my wallet with the card in it
    - Where is the card I ordered two weeks ago?
    - The chip on my card is damaged
  transfers:
    - My transfer has not reached the recipient
    - How long does a transfer abroad take?
    - I sent money to the wrong person
    - Why is there a fee on this transfer?
    - Please cancel the transfer I made this morning
    - The money I sent to my landlord is still pending
    - Can I schedule a transfer for Friday?
    - What exchange rate applies when I send money?
    - A transfer from my employer is missing
    - My transfer failed twice today
    - Is there a limit on how much money I can send?
    - The recipient got less money than I sent
  account:
    - I want to close my account
    - How do I change my home address?
    - I cannot log in to my account
    - Please reset my password
    - My phone number has changed
    - Which documents do you need to verify my identity?
    - How old must I be to open an account?
    - I need a statement for my account
    - My name is misspelled on the account
    - How do I update my email address?
    - The app asks me to verify my identity again
    - I forgot the passcode for the app

# Strings go as JSON documents; `raw` values go as they are.
everyday:
  - I am still waiting for my new card to arrive
  - Meine Karte wurde am Automaten eingezogen
  - How long will my transfer to Spain take?
  - Je n'arrive pas à me connecter à mon compte
  - raw: '{"id": "m-5", "text": "cut off in the mid'
  - Не могу войти в приложение со вчерашнего дня
  - I moved house and need to change my address
  - ¿Cuánto tarda una transferencia internacional?
  - raw: Plain text works too, and my card was declined
  - 4711 0815 :-)
  - Kadi yangu imepotea, tafadhali nisaidie
  - raw: '{"id": "m-12", "body": "the text is elsewhere"}'
  - Please close my account at the end of the month
  - Kartım hâlâ gelmedi, ne zaman gönderilecek?

# With the right label. These have no word in common with any example,
paraphrases:
  Debit Mastercard rejected: cards
  Wired funds overseas, nothing received: transfers
# and these are in other languages.
translations:
  Ich habe mein Passwort vergessen: account
  我的银行卡丢了: cards

# A kind of message that no team exists for. The three lists share no message.
lesson:
  label: scams
  before:
    - I got a suspicious text with a link asking for my card PIN
    - A caller claiming to be the bank told me to send my money
  corrections:
    - A suspicious email asks me to click a link
    - Someone called pretending to be from the bank
    - I got a fake text message with a link, is it a scam?
    - A caller asked for my security code, was that really you?
    - I clicked a link in a phishing email and typed my PIN
    - A man claiming to be your fraud team phoned me
    - Is this suspicious text really from the bank?
    - I think the caller was a scammer
  after:
    - A suspicious text wants me to click a link and enter my PIN
    - Someone claiming to be from the bank called about my money
    - Is this email with a link a scam?
