"""Whether a name is that of postage, a fee, a tax, a discount or an adjustment.

Such a name says nothing else: it is made of the words below. A product's name has a word for the
thing itself, as "Postage stamp album" and "Carriage clock" do.
"""

import re
import unicodedata
from enum import IntEnum
from functools import lru_cache

_FEES = """
    postage shipping shipment delivery freight handling fee fees surcharge surcharges
    discount discounts rebate coupon adjustment adjustments rounding refund tax taxes vat gst
    gratuity writeoff
    versand lieferung fracht gebühr gebühren gebuehr zuschlag aufschlag rabatt skonto nachnahme
    gutschrift korrektur pfand mwst trinkgeld
    livraison remise réduction ajustement tva affranchissement
    envío envíos portes descuento recargo ajuste comisión impuesto impuestos iva propina flete
    spedizione consegna sconto commissione commissioni contrassegno rettifica arrotondamento
    frete entrega desconto taxa
    verzend verzending bezorg bezorging korting toeslag btw statiegeld
    frakt fragt avgift gebyr levering leverans toimitus postikulut alennus
    wysyłka wysyłki dostawa dostawy przesyłka przesyłki opłata zniżka korekta
    doprava dopravné poštovné balné sleva zľava poplatek dobírka poštnina poštarina dostava popust
    szállítás szállítási kedvezmény utánvét livrare reducere kargo teslimat indirim kdv
    ongkir pengiriman diskon pristatymas nuolaida piegāde
    доставка доставки доставку скидка знижка комиссия наценка ндс корректировка отстъпка
    μεταφορικά αποστολή αποστολής έκπτωση αντικαταβολή
    משלוח הנחה עמלה شحن الشحن توصيل التوصيل رسوم
    خصم ضريبة शिपिंग शुल्क छूट ค่าจัดส่ง ค่าส่ง ค่าธรรมเนียม ส่วนลด
    送料 配送料 手数料 値引き 値引 割引 消費税 运费 運費 邮费 郵費 快递费 配送费 手续费
    手續費 服务费 折扣 优惠券 差价 배송비 배송료 택배비 수수료 할인
"""
_AMBIGUOUS = """
    carriage charge charges packing commission adjust porto frais expédition gastos spese trasporto
    koszt ongkos biaya phí rabat ship
"""
"""Alone, one of these may be a product's name. Beside another known word it is a fee's."""
_DOUBTFUL = """
    post postal packaging manual sample samples tip tips deposit duty debt insurance courier
    transport misc miscellaneous promo correction voucher verpackung port emballage kurier moms
    rate duties dhl ups dpd gls fedex usps
"""
"""These may be a product's even then, as in "Service manual"."""
_QUALIFIERS = """
    and of for to on n p s standard express expedited economy priority next same day days overnight
    saturday first second class st nd tracked signed ground air flat free local home domestic
    international overseas worldwide uk us eu europe zone extra additional cost costs service order
    small minimum bank credit payment processing transaction booking restocking sales bad stock
    price code customer loyalty staff cash fuel hermes royal mail std intl h hour hours business
    working mainland method protection cod paypal customs import gratis gratuite kostenloser
    und kosten pauschale liefer bearbeitungs verpackungs zahlungs mindermengen inland ausland paket
    de d du et à en domicile dossier gestion colissimo bancaires y e di da do por costo coste custo
    estándar urgente gestión padrão contributo imballo administratie transactie kostnad avgifter
    kulut maksu kurierska za a költség díj taxă ücreti bedeli kirim vận chuyển giao hàng
    стоимость вартість услуга курьером за έξοδα דמי مصاريف 代引 代引き 決済 追加 补 추가 기본
"""
_INITIALS = re.compile(r"p ?[&+] ?p|s ?[&/] ?h", re.I)
"""Postage and packing; shipping and handling."""
LONGEST_NAME, SHORTEST_STEM = 64, 4


class Naming(IntEnum):
    """What a name says that its item is."""

    PRODUCT = 0
    MAYBE_A_FEE = 1
    FEE = 2


def is_fee(name: str) -> bool:
    return naming(name) == Naming.FEE


def naming(name: str) -> Naming:
    """The name "Next day carriage" is a fee's. "Manual" and "Acme shipping" may be."""
    if len(name) > LONGEST_NAME or name.isdecimal():
        return Naming.PRODUCT
    if _INITIALS.fullmatch(name):
        return Naming.FEE
    words = list(map(_stems, _words(name)))
    stems = [stem for word in words for stem in word]
    if _SUSPECT.isdisjoint(stems):
        return Naming.PRODUCT
    if all(words):
        telling = _FEE_IF_QUALIFIED if stems[1:] else _FEE
        return Naming.MAYBE_A_FEE if telling.isdisjoint(stems) else Naming.FEE
    # The thing itself is named last or, before a colon, a bracket or a preposition, first.
    lead = re.split(r"[:(]| - | (?:to|via|by|for|nach|per|par|por) ", name, maxsplit=1, flags=re.I)
    ends_so = words.count(()) <= 2 and not _FEE.isdisjoint(words[-1]) and "free" not in stems
    return Naming.MAYBE_A_FEE if ends_so or (lead[1:] and is_fee(lead[0])) else Naming.PRODUCT


def thing_words(name: str) -> list[str]:
    """The distinct words of a name that may be those of a thing: no fee's, and not too short."""
    return [word for word in set(_words(name)) - _KNOWN if len(word) > 2]


def _words(text: str) -> list[str]:
    """Runs of letters, without case or accents."""
    if not text.isascii():
        letters = unicodedata.normalize("NFKD", text)
        text = "".join(c for c in letters if unicodedata.category(c)[0] != "M")
    return re.findall(r"[^\W\d_]+", text.casefold())


_FEE = frozenset(_words(_FEES))
_FEE_IF_QUALIFIED = _FEE.union(_words(_AMBIGUOUS))
_SUSPECT = _FEE_IF_QUALIFIED.union(_words(_DOUBTFUL))
_KNOWN = _SUSPECT.union(_words(_QUALIFIERS))
_STEMS = frozenset(word for word in _KNOWN if len(word) >= SHORTEST_STEM or word >= "\u3000")
"""What a compound may be made of. Chinese and Japanese words are short, and are not spaced."""


@lru_cache(1 << 16)
def _stems(word: str, known: frozenset[str] = _KNOWN) -> tuple[str, ...]:
    """The known words that a word is made of, as "Versandkosten" is of two. Otherwise none."""
    if word in known:
        return (word,)
    for cut in range(1, len(word)):
        if word[:cut] in _STEMS and (rest := _stems(word[cut:], _STEMS)):
            return word[:cut], *rest
    return ()
