"""Any kind of list, by its name."""

from nextpick.ranking.kinds import KINDS


def ids(ranking):
    return [pick["item"] for pick in ranking.items]


def call(model, name, user=None, item=None, **options):
    """Through the Python API. `item` goes to the kinds that take one, or several."""
    about = [] if KINDS[name].subject in ("user", None) else [item]
    return getattr(model, KINDS[name].method)(*about, user, **options)


def request(service, name, user, item, **options):
    """Through the kind's first route."""
    method, path = KINDS[name].routes[0].split()
    options |= {} if "{user}" in path else {"user": user}
    if method == "POST":
        return service.http.post(path, json={"items": [item], **options})
    return service.http.get(path.format(user=user, item=item), params=options)


def ask(service, name, user, item, **options):
    answer = request(service, name, user, item, **options)
    assert answer.status_code == 200, answer.text
    return answer.json()
