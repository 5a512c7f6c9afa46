"""What mailboxes are called, in the languages that we know."""

from enum import Enum


class Role(Enum):
    HAM = "ham"
    SPAM = "spam"
    JUNK = "junk"  # Spam in an account, where a filter may have put it.
    INBOX = "inbox"
    LEFT_OUT = "in Trash, Drafts or Sent"
    UNCLEAR = "in a mailbox whose name mentions spam (give it with --ham or --spam)"


def _names(role: Role, names: str) -> dict[str, Role]:
    return dict.fromkeys(names.split(","), role)


ROLES = {
    **_names(Role.HAM, "ham,hams,easy ham,hard ham,not spam,non spam,notspam,nonspam,no spam,nospam"),
    **_names(Role.HAM, "not junk,legit,legitimate"),
    **_names(Role.SPAM, "spam,spams"),
    **_names(Role.JUNK, "junk,junk mail,junkmail,junk email,junk e mail,bulk,bulk mail,spamverdacht"),
    **_names(Role.JUNK, "courrier indésirable,indésirables,pourriel,correo no deseado,posta indesiderata"),
    **_names(
        Role.JUNK, "lixo eletrônico,ongewenste e mail,skräppost,спам,迷惑メール,垃圾邮件,垃圾郵件,스팸함"
    ),
    **_names(Role.INBOX, "inbox,posteingang,boîte de réception,bandeja de entrada,posta in arrivo,входящие"),
    **_names(Role.LEFT_OUT, "trash,bin,deleted,deleted items,deleted messages,draft,drafts,templates"),
    **_names(Role.LEFT_OUT, "sent,sent mail,sent items,sent messages,outbox,unsent messages,chat,chats"),
    **_names(Role.LEFT_OUT, "papierkorb,gelöschte elemente,entwürfe,gesendet,gesendete elemente"),
    **_names(Role.LEFT_OUT, "corbeille,éléments supprimés,brouillons,envoyés,messages envoyés"),
    **_names(Role.LEFT_OUT, "éléments envoyés,papelera,borradores,enviados,cestino,bozze,posta inviata"),
    **_names(Role.LEFT_OUT, "lixeira,rascunhos,prullenbak,concepten,verzonden,kosz,wysłane,корзина"),
    **_names(Role.LEFT_OUT, "черновики,отправленные,ゴミ箱,下書き,送信済み,已删除邮件,草稿,已发邮件"),
    # Gmail's labels in more languages. A language is listed only with all of its inbox, spam, sent and trash.
    **_names(Role.INBOX, "recibidos,caixa de entrada,inkorgen,indbakke,innboks,postilaatikko,odebrane"),
    **_names(
        Role.INBOX, "doručená pošta,beérkező levelek,gelen kutusu,вхідні,受信トレイ,收件箱,收件匣,받은편지함"
    ),
    **_names(Role.JUNK, "roskaposti,søppelpost"),
    **_names(Role.LEFT_OUT, "envoyé,brouillon,enviado,borrador,rascunho,lixo,inviati,inviato,bozza,entwurf"),
    **_names(Role.LEFT_OUT, "skickat,skickade,papperskorgen,papperskorg,utkast,sendt,papirkurv,kladder"),
    **_names(Role.LEFT_OUT, "lähetetyt,lähetetty,roskakori,luonnokset,wersje robocze,odesláno,odeslané,koš"),
    **_names(Role.LEFT_OUT, "koncepty,elküldött levelek,elküldve,kuka,piszkozatok,gönderilmiş postalar"),
    **_names(Role.LEFT_OUT, "gönderildi,gönderilenler,çöp kutusu,taslaklar,надіслані,кошик,чернетки"),
    **_names(Role.LEFT_OUT, "已发送,寄件備份,垃圾桶,보낸편지함,휴지통,임시보관함"),
}
