"""The phrases that mark the parts of a mail, by the role that each can play.

A phrase alone decides nothing: `parts` also looks at where it stands and at the rest of its line. Case and
punctuation are ignored, and accents may be left out. Each language starts a new line.
"""

(
    GREETING,
    HONORIFIC,  # Ends a greeting, in languages that put the name first.
    CLOSING,
    BARE_CLOSING,  # A closing only where it has a line to itself.
    TITLE,  # May stand in lower case among names.
    CONTACT,
    SENT,
    DEVICE,
    WROTE,
    DIVIDER,
    FORM,  # Announces what someone typed into a form, whose fields look like the header of a mail.
    SENDER,
    SUBJECT,
    FIELD,
    REPLY_FIELD,  # Only mail programs write it.
    NOTICE,  # Opens a legal footer.
    LEGAL,
    SURELY_LEGAL,
    FRAME,  # Opens a line of a stack trace.
    TRACE,  # Heads a stack trace.
    PERSONAL,  # Writers speak of themselves, and boilerplate does not.
    PROSE,  # Belongs in a sentence, and not in a name or an address.
    FILLER,  # Points at the quoted text, or says nothing of the subject.
    BLOCK_TAG,
    BREAK_TAG,
    DIV_TAG,
    QUOTE_TAG,
    FORUM_TAG,
) = (1 << bit for bit in range(28))

_SENT_ON = """
    sent, gesendet, envoyé, enviado, enviado el, enviada, enviada em, inviato, verzonden, skickat, sendt,
    wysłano, odesláno, gönderildi, отправлено, 发送时间, 送信日時, 보낸 날짜
"""
PHRASES = {
    GREETING: """
        hi, hello, hey, hiya, dear, greetings, good morning, good afternoon, good evening, good day, morning,
        to whom it may concern, hope you are well, hope you're well, hope all is well, i hope you are well,
        i hope you're well, i hope you are doing well, hope you are doing well, i hope all is well,
        i hope this email finds you well, i hope this message finds you well, i hope this finds you well
        hallo, guten tag, guten morgen, guten abend, sehr geehrte, sehr geehrter, sehr geehrtes, liebe,
        lieber, liebes, moin, servus, grüß gott, grüezi
        bonjour, bonsoir, salut, cher, chère, chers, madame, monsieur, messieurs
        hola, buenos días, buenas tardes, buenas noches, buenas, buen día, estimado, estimada, estimados,
        querido, querida, muy señores míos
        ciao, buongiorno, buonasera, salve, gentile, gentili, egregio, spettabile, caro, cara
        olá, oi, bom dia, boa tarde, boa noite, prezado, prezada, prezados, exmos
        hoi, beste, geachte, goedemorgen, goedemiddag, goedenavond, goedendag
        hej, hei, hejsan
        dzień dobry, witam, cześć, szanowni, szanowny, szanowna, dobrý den
        merhaba, merhabalar, selam, sayın, iyi günler, İyi günler
        здравствуйте, здравствуй, привет, добрый день, добрый вечер, доброе утро, уважаемый, уважаемая,
        уважаемые, доброго дня, добрий день, вітаю
        مرحبا, السلام عليكم, تحية طيبة
        你好, 您好, 大家好, 尊敬的, 亲爱的, 親愛的
        こんにちは, こんばんは, おはようございます, お世話になっております, いつもお世話になっております,
        お世話になります, お疲れ様です, 拝啓
        안녕하세요, 안녕하십니까
    """,
    HONORIFIC: "様, さま, さん, 御中, 各位, 先生, 女士, 您好, 你好, 님, 님께, 귀하",
    CLOSING: """
        regards, best regards, kind regards, kindest regards, warm regards, warmest regards, with regards,
        with kind regards, with best regards, best wishes, all the best, sincerely, yours sincerely,
        sincerely yours, yours faithfully, yours truly, respectfully, cheers, thanks, thank you, thx, rgds,
        many thanks, with thanks, thanks a lot, thanks so much, thanks again, thank you very much,
        thank you so much, thanks in advance, thank you in advance, many thanks in advance,
        thanks for your help, thank you for your help, thanks for your time, thank you for your time,
        much appreciated, take care, talk soon, have a nice day, have a good day, have a great day,
        looking forward to hearing from you, i look forward to hearing from you, looking forward to your reply
        mit freundlichen grüßen, mit freundlichem gruß, mit besten grüßen, freundliche grüße, viele grüße,
        beste grüße, liebe grüße, schöne grüße, herzliche grüße, grüße, gruß, mfg, danke, vielen dank,
        besten dank, danke im voraus, vielen dank im voraus
        cordialement, bien cordialement, bien à vous, salutations, sincères salutations, amicalement, cdlt,
        meilleures salutations, merci, merci beaucoup, merci d'avance, merci par avance, bonne journée
        saludos, un saludo, saludos cordiales, un cordial saludo, atentamente, cordialmente, un abrazo,
        gracias, muchas gracias, gracias de antemano
        saluti, cordiali saluti, distinti saluti, un saluto, grazie, grazie mille, buona giornata
        atenciosamente, cumprimentos, melhores cumprimentos, com os melhores cumprimentos, abraço, abraços,
        obrigado, obrigada, muito obrigado, muito obrigada
        met vriendelijke groet, met vriendelijke groeten, vriendelijke groet, groet, groeten, groetjes, mvg,
        hoogachtend, bedankt, alvast bedankt
        med vänlig hälsning, med vänliga hälsningar, vänliga hälsningar, hälsningar, med venlig hilsen,
        venlig hilsen, med vennlig hilsen, vennlig hilsen, hilsen, mvh, ystävällisin terveisin, terveisin
        pozdrawiam, pozdrawiam serdecznie, z poważaniem, dziękuję, s pozdravem, děkuji
        saygılarımla, saygılar, teşekkürler, teşekkür ederim, iyi çalışmalar, İyi çalışmalar
        с уважением, с наилучшими пожеланиями, всего доброго, спасибо, заранее спасибо, з повагою, дякую
        مع التحية, مع خالص التحية, تحياتي, شكرا
        谢谢, 謝謝, 此致, 敬礼, 祝好, 顺祝商祺
        よろしくお願いします, よろしくお願いいたします, よろしくお願い致します, 宜しくお願いします,
        宜しくお願い致します, どうぞよろしくお願いいたします, 何卒よろしくお願いいたします, 敬具
        감사합니다, 고맙습니다
    """,
    BARE_CLOSING: "best, yours, warmly, br, kr, lg, vg, att",
    TITLE: """
        all, there, everyone, everybody, team, guys, folks, again, sir, sirs, madam, or, and, of, at, support,
        customer, service, services, mr, mrs, ms, dr, colleagues
        zusammen, und, von, i. a, i. v, ppa
        à tous, à toutes, et, de, l'équipe
        a todos, y, del, la, equipo, señor, señora, señores
        a tutti, e, di, da, dos, senhor, senhora, senhores, equipe
        van, der, den, heer, mevrouw, allemaal
        państwo, yetkili
        коллеги, всем
        客服
    """,
    CONTACT: "tel, phone, mobile, mob, cell, fax, telefon, mobil, téléphone, teléfono, тел, www, http, https",
    SENT: """
        sent from, sent from my, sent with, sent via, sent using, get outlook for
        von meinem, gesendet von, gesendet von meinem, gesendet mit, diese nachricht wurde von meinem
        envoyé de mon, envoyé depuis, envoyé depuis mon, envoyé à partir de, obtenir outlook pour
        enviado desde, enviado desde mi, obtener outlook para, enviado do, enviado do meu, enviado de meu
        inviato da, inviato dal mio
        verstuurd vanaf mijn, verzonden vanaf mijn, verzonden vanuit
        skickat från min, sendt fra min, wysłane z, wysłane z mojego
        отправлено с, отправлено из, отправлено с моего
        发自我的, 從我的, iphoneから送信, ipadから送信, 나의 iphone에서 보냄, iphone'umdan gönderildi
    """,
    DEVICE: """
        iphone, ipad, android, samsung, galaxy, huawei, pixel, blackberry, outlook, mail, gmail, protonmail,
        phone, smartphone, mobile, tablet, móvil, celular, почты, 手机, get outlook for,
        obtenir outlook pour, obtener outlook para,
        iphoneから送信, ipadから送信, 나의 iphone에서 보냄, iphone'umdan gönderildi
    """,
    WROTE: """
        wrote, writes, said, schrieb, a écrit, escribió, ha scritto, escreveu, schreef, skrev, kirjoitti,
        napisał, napisała, pisze, napsal, yazdı, написал, написала, пишет, пише, كتب, 写道, 寫道,
        書きました, のメール, 작성
    """,
    DIVIDER: """
        original message, forwarded message, begin forwarded message, forwarded by, reply above this line,
        please reply above this line, please type your reply above this line
        ursprüngliche nachricht, original nachricht, originalnachricht, weitergeleitete nachricht,
        anfang der weitergeleiteten nachricht
        message d'origine, message original, message transféré, début du message réexpédié,
        début du message transféré
        mensaje original, mensaje reenviado, inicio del mensaje reenviado
        messaggio originale, messaggio inoltrato, inizio messaggio inoltrato
        mensagem original, mensagem encaminhada, início da mensagem encaminhada
        oorspronkelijk bericht, doorgestuurd bericht, begin doorgestuurd bericht
        ursprungligt meddelande, oprindelig meddelelse, opprinnelig melding
        oryginalna wiadomość, wiadomość oryginalna, původní zpráva, orijinal mesaj
        исходное сообщение, пересылаемое сообщение, пересланное сообщение, начало переадресованного сообщения
        原始邮件, 原始郵件, 转发的邮件, 转发邮件, 元のメッセージ, 転送メッセージ, 원본 메시지, 전달된 메시지
    """,
    FORM: """
        contact form, web form, webform, feedback form, support form, form submission, new submission,
        new message, new ticket, new request, new enquiry, new inquiry
        kontaktformular, neue nachricht, neue anfrage
        formulaire de contact, nouveau message, nouvelle demande
        formulario de contacto, nuevo mensaje, modulo di contatto, nuovo messaggio
        formulário de contato, formulário de contacto, nova mensagem, contactformulier, nieuw bericht
        kontaktformulär, formularz kontaktowy, iletişim formu, форма обратной связи, новое сообщение
        联系表单, お問い合わせフォーム, 문의 양식
    """,
    SENDER: """
        from, von, de, da, van, från, fra, lähettäjä, od, nadawca, kimden, gönderen, от, от кого, від, من,
        发件人, 寄件者, 差出人, 送信者, 보낸 사람, 보낸사람
    """,
    SUBJECT: """
        subject, betreff, objet, sujet, asunto, oggetto, assunto, onderwerp, ämne, emne, aihe, temat, předmět,
        konu, тема, الموضوع, 主题, 主旨, 件名, 제목
    """,
    FIELD: _SENT_ON
    + """
        to, cc, bcc, date, reply to, importance, attachments, received, return-path, delivered-to,
        message-id, mime-version, references, sender, organization, newsgroups, distribution, lines
        an, datum, kopie, antwort an
        à, pour, répondre à
        para, fecha, a, data
        aan, till, til, dato
        do, dw, adresat, komu, kime, tarih
        кому, копия, дата, إلى, التاريخ
        收件人, 收件者, 抄送, 日期, 时间, 宛先, 日時, 日付, 받는 사람, 날짜
    """,
    REPLY_FIELD: _SENT_ON,
    NOTICE: """
        this email, this e-mail, this mail, this message, this communication, this transmission,
        this electronic, the information, the content, the contents, information contained, any views,
        if you are not, if you have received, if you received, confidentiality, confidential, disclaimer,
        notice, important, legal, privileged, caution, warning, please consider, registered
        diese e-mail, diese email, diese nachricht, der inhalt, wenn sie nicht, sollten sie, hinweis
        ce message, ce courriel, cet e-mail, ce mail, les informations, si vous n'êtes pas
        este mensaje, este correo, la información, el contenido, aviso
        questo messaggio, questa e-mail, il presente messaggio, le informazioni, ai sensi
        esta mensagem, este e-mail, as informações
        dit bericht, deze e-mail, de informatie
        ta wiadomość, niniejsza wiadomość, bu e-posta
        это сообщение, данное сообщение, настоящее сообщение, это письмо, информация
        本邮件, 此邮件, 本郵件, このメール, 本メール, 본 메일, 이 메일
    """,
    LEGAL: """
        confidential, confidentiality, attachments, in error, by mistake, prohibited, unauthorized,
        unauthorised, disclosure, disclose, distribution, copying, solely, liability, responsibility, viruses,
        the sender, delete, destroy, unlawful, recipient, recipients, intended, registered, addressed
        vertraulich, vertrauliche, irrtümlich, absender, unbefugte, weitergabe, vernichten, empfänger
        confidentiel, confidentiels, confidentielle, confidentielles, par erreur, l'expéditeur, interdite,
        destinataire, destinataires, pièces jointes, diffusion
        confidencial, confidenciales, por error, remitente, destinatario, prohibida, prohibido, exclusivamente
        riservate, riservato, confidenziali, per errore, mittente, vietata, esclusivamente, allegati
        confidenciais, por engano, remetente, destinatário, proibida, anexos
        vertrouwelijk, vertrouwelijke, afzender, uitsluitend, verwijderen
        poufne, nadawcę, zabronione, omyłkowo, adresata, gizli, gizlidir, yasaktır, göndereni
        конфиденциальную, конфиденциальной, конфиденциальным, по ошибке, отправителя, отправителю, запрещено,
        адресатом, адресата
        保密, 机密, 機密, 禁止, 删除, 发件人, 收件人, 誤って, 削除, 送信者, 기밀, 금지, 삭제
    """,
    SURELY_LEGAL: """
        intended recipient, intended recipients, addressee, addressees, notify the sender, contact the sender,
        privileged, strictly prohibited, intended only, intended solely, sole use, named above, disclaimer,
        dissemination, no liability, not necessarily, those of the author, before printing, the environment,
        registered office, registered in england, regulated by, outside of the organization
        richtige adressat, rechtlich geschützte, nicht gestattet, intention exclusive, secreto profesional,
        privilegiada, geadresseerde
    """,
    FRAME: "at, file, from, bei",
    TRACE: """
        traceback (most recent call last), exception in thread, during handling of the above exception,
        the above exception was the direct cause
    """,
    PERSONAL: """
        my, me, i'm, i've, i'd, i am, i have, i had, i was, i can, i cannot, i need, i want, i got, i get,
        i did, i do, i don't, i would, i think, i received, i sent, i paid, i tried, i wrote, i said, we wrote
        ich, mein, meine, meinen, meinem, meiner, mir, mich
        je, j'ai, mon, mes, moi
        mi, mis, tengo, quiero, necesito, mio, mia, meu, minha, eu
        ik, mijn, jag, jeg, mój, moja, moje, benim
        я, мой, моя, мою, мои, мне, меня
        我的, 私, 저는, 제가
    """,
    PROSE: """
        i, we, you, your, is, are, was, were, has, have, not, never, still, but, can't, cannot, could, won't,
        doesn't, didn't, isn't, please, how, why, what, when, where, ps, p.s, pps, btw, also, update, edit
        ist, sind, wurde, nicht, kein, keine, aber, bitte, noch, wir
        est, pas, mais, nous, vous, toujours
        está, pero, por favor, sigue, non, ma, è, não, mas, ainda
        niet, maar, inte, ikke, nie, ale, jest, ama, lütfen
        не, но, пожалуйста, почему, لا, لم, لكن
        不, 没, 请, 但, 吗, 了, ません, ました, ください, ですが
    """,
    FILLER: """
        fyi, fw, fwd, re, see, below, above, attached, forward, forwarded, forwarding, following, message,
        mail, email, e-mail, thread, error, trace, log, please, pls, can, could, you, your, i, we, me, this,
        that, it, the, a, an, is, as, to, for, on, with, from, per, here, any, help, look, take, have, get,
        got, check, handle, advise, into, one, what, think, thoughts, idea, ideas, update, news, info,
        information, same, yes, ok, okay, just, following up, reminder, bump
        siehe, unten, anbei, zur, kenntnis, bitte, weitergeleitet, nachricht, wg, aw, prüfen
        voir, ci-dessous, ci-joint, pour, svp, le, tr
        ver, véase, abajo, más, adjunto, reenvío, por favor, mensaje, el, rv
        vedi, sotto, qui, inoltro, veja, abaixo, segue, zie, hieronder, onderstaand, se, nedan, nedenfor,
        patrz, poniżej
        см, смотрите, ниже, пересылаю, пожалуйста
        请, 见, 看, 如下, 下面, 转发, 邮件, 下記, 以下, 転送します, ご確認ください, ご参照ください, を
    """,
    BLOCK_TAG: "p, div, tr, li, hr, h1, h2, h3, table, blockquote",
    BREAK_TAG: "br",
    DIV_TAG: "div",
    QUOTE_TAG: "blockquote, quote",
    FORUM_TAG: "b, i, u, s, url, color, size, font, list, center, spoiler, email, quote",
}
