"""One small story, as Segment and as GA4 would tell it."""

MUG = {"product_id": "mug", "sku": "M-1", "name": "Café mug", "category": "Kitchen", "price": 4.5}
JUG = {"product_id": 17, "sku": "J-1", "name": 'Jug, "large"\nblue', "price": "9"}
START = 1710410400


def segment_story():
    def track(name, who=None, /, **properties):
        who = who or {"userId": "ann", "anonymousId": "cookie"}
        return {"type": "track", "event": name, **who, "properties": properties}

    visitor = {"userId": None, "anonymousId": "42"}
    messages = [
        {"type": "page", "anonymousId": "42", "properties": {"name": "Home", "id": "p1"}},
        track("Product List Filtered", visitor, list_id="sale", products=[MUG, JUG]),
        track("Product Viewed", visitor, **MUG),
        track("Checkout Started", order_id="abandoned", products=[MUG]),
        track("Order Completed", order_id="o1", products=[MUG | {"quantity": 10}, JUG]),
        track("Order Refunded", order_id="o1", products=[JUG | {"quantity": 1}]),
        track("Product Reviewed", {"userId": 7}, product_id="mug", rating="2"),
        track("Products Searched", query="mug"),
    ]
    return [
        message | {"messageId": f"m{n}", "timestamp": f"2024-03-14T10:00:0{n}.000Z"}
        for n, message in enumerate(messages)
    ]


def ga4_story():
    """BigQuery's JSON has integers as text and no nulls, and GA4 writes `(not set)` for none."""

    def event(name, *items, order="(not set)", **who):
        return {
            "event_date": "20240314",
            "event_name": name,
            "event_params": [{"key": "ga_session_id", "value": {"int_value": "1"}}],
            "user_pseudo_id": "1234.5670",
            **who,
            "ecommerce": {"transaction_id": order},
            "items": [{"item_name": "(not set)", "quantity": "1"} | item for item in items],
        }

    mug = {"item_id": "mug", "item_name": "Café mug", "item_category": "Kitchen", "price": 4.5}
    jug = {"item_id": "17"}
    events = [
        event("page_view"),
        event("view_item_list", mug, jug),
        event("view_item", mug),
        event("begin_checkout", mug, order="abandoned", user_id="ann"),
        event("purchase", mug | {"quantity": "10"}, jug, order="o1", user_id="ann"),
        event("refund", jug, order="o1", user_id="ann"),
        event("view_promotion", {"item_id": "(not set)"}),
    ]
    return [e | {"event_timestamp": str((START + n) * 10**6)} for n, e in enumerate(events)]
