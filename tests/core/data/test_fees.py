import pytest

from nextpick.data.fees import Naming, naming

NAMES = {
    Naming.FEE: """POSTAGE | Next Day Carriage | Bank Charges | Adjust bad debt | PACKING CHARGE
        | Shipping & Handling | SHIPPING_01 | VAT 20% | Versandkostenpauschale | Nachnahmegebühr
        | Porto und Verpackung | Frais de port | Gastos de envio | Spese di spedizione | Frete
        | Verzendkosten | Koszt wysyłki | Kargo Ücreti | Стоимость доставки | Έξοδα αποστολής
        | 送料 | 代引き手数料 | 运费 | 배송비 | ค่าจัดส่ง | رسوم الشحن | शिपिंग शुल्क
        | P&P | SHIP-STD | Express delivery 24h | Delivery charge UK mainland | Envío gratis""",
    Naming.MAYBE_A_FEE: """Manual | Porto | DOTCOM POSTAGE | Amazon fee | Shipping to Norway
        | Discount (SUMMER10) | Service manual | Flat rate | UPS Ground | Customs duty""",
    Naming.PRODUCT: """Postage stamp album | FRENCH CARRIAGE LANTERN | Baby carriage | Coffee
        | Poster | Taxi | The Post | Kiki's Delivery Service | Shipping container model | Express
        | Red mug, free shipping | Versandtasche A4 | Fromage frais | Vinho do Porto | Gift card
        | 送料無料 マグカップ | Postcard | Timex Expedition
        | Pirate ship | Push ups | Sun protection | 85123A | 12345 | """,
}


@pytest.mark.parametrize("expected", NAMES)
def test_a_fee_is_named_by_nothing_but_words_for_fees(expected):
    names = [name.strip() for name in NAMES[expected].split("|")]
    assert {name: naming(name) for name in names} == dict.fromkeys(names, expected)
