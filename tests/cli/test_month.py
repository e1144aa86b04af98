"""A shop's month on real processes, checked after every step against a plain model of the truth.

Only the first `train` names the item file, and only the first `serve` names the store.
"""

import os
import random
import signal
import time
from dataclasses import dataclass

import pytest

from nextpick.bundle.repository import ModelRepository
from tests.support.processes import eventually, nextpick

CUSTOMERS = [f"c{k}" for k in range(12)]
CATALOGUE = [f"i{k}" for k in range(16)]
RETIRED = "retired"
"""An item that the log has and the item file does not."""
WEIGHTS = {"view": 1, "cart": 2, "purchase": 3, "dislike": 0}
STEPS = ["click"] * 6 + ["sign_in", "erase", "withdraw", "archive"] * 2 + ["retrain"] * 2
STEPS += ["order", "roll_back", "crash"]
FINALE = ["click", "sign_in", "archive", "retrain", "erase", "roll_back", "crash"]


@dataclass(eq=False)
class Deed:
    """Something that a user did. An erased one has no owner."""

    owner: str | None
    item: str
    kind: str
    live: bool
    too_old: bool = False
    """Whether it reached an account only after that account's erasure, and so is not its own."""


class Shop:
    def __init__(self, folder, store, serve, seed):
        self.folder, self.serve, self.random = folder, serve, random.Random(seed)
        self.deeds, self.withdrawn, self.visitors, self.accounts = [], set(), [], []
        self.versions, self.served = {}, None
        """For each version, whose each deed was when it was trained."""
        self.signed_in, self.deeds_at_erasure = {}, {}
        (folder / "items.csv").write_text(
            "item,title\n" + "".join(f"{i},A {i}\n" for i in CATALOGUE)
        )
        (folder / "orders.csv").write_text("order,user,item,time\n")
        for order in range(48):
            for item in self.random.sample([*CATALOGUE, RETIRED], 2):
                self._write_order(order, CUSTOMERS[order % 12], item, 1.7e9 + 9000 * order)
        self._run("train", "orders.csv", "--items", "items.csv")
        self.service = serve(*(["--store", store] if "://" in store else []))
        self._note_version()

    def click(self):
        self.visitors.append(f"visitor{len(self.visitors)}")
        browsing = [name for name in self.visitors if name not in self.signed_in]
        for user in (browsing[-1], *self.random.choices([*CUSTOMERS[:4], *browsing], k=4)):
            item, kind = self.random.choice(CATALOGUE[:6]), self.random.choice([*WEIGHTS, "shown"])
            self._send(user, item, kind)

    def order(self):
        """The shop sends a purchase, and its next export has it too."""
        user, item, order = self.random.choice(CUSTOMERS[:4]), CATALOGUE[9], len(self.deeds)
        self._send(user, item, "purchase", order=str(order))
        self._write_order(order, user, item, time.time(), new=False)

    def sign_in(self):
        if browsing := [name for name in self.visitors if name not in self.signed_in]:
            visitor, account = self.random.choice(browsing), self.random.choice(CUSTOMERS[:4])
            self.service.json("POST", f"/users/{account}/merge", {"visitor": visitor})
            self.signed_in[visitor] = account
            self.accounts.append(account)
            for deed in self.deeds[: self.deeds_at_erasure.get(account, 0)]:
                deed.too_old |= deed.owner == visitor
            self._hand_over(visitor, account)

    def erase(self):
        user = self.accounts.pop() if self.accounts else self.random.choice(CUSTOMERS[:4])
        self.service.json("DELETE", f"/users/{user}")
        self.deeds_at_erasure[user] = len(self.deeds)
        self._hand_over(user, None)

    def withdraw(self):
        self.withdrawn ^= {item := self.random.choice(CATALOGUE[4:8])}
        self.service.json("PATCH", f"/items/{item}", {"available": item not in self.withdrawn})

    def archive(self):
        self._run("events", "events.parquet", "--trim")

    def retrain(self):
        self._run("train", "orders.csv")
        self._note_version()
        assert self.service.get("/model")["events"] == len(self.versions[self.served])

    def roll_back(self):
        if older := [version for version in self.versions if version < self.served]:
            self._run("models", "rollback")
            self._await(max(older))

    def crash(self):
        os.killpg(self.service.process.pid, signal.SIGKILL)
        self.service = self.serve()

    def check(self):
        on_offer = set(CATALOGUE) - self.withdrawn
        assert self.service.get("/items/i3")["title"] == "A i3"
        assert set(self.service.items("/items/i0/similar", n=99)) == on_offer - {"i0"}
        for user in (*CUSTOMERS[:5], *self.visitors, "stranger"):
            deeds = self._known_of(user)
            events = self.service.get(f"/users/{user}/history")["events"][::-1]
            assert [event["item"] for event in events] == [deed.item for deed in deeds], user
            if user not in self.signed_in:
                assert [event["weight"] for event in events] == list(_weights(deeds)), user
            listed = self.service.items(f"/recommend/{user}", n=99)
            assert sorted(listed) == sorted(on_offer - {deed.item for deed in deeds}), user

    def _known_of(self, user):
        """A visitor keeps what the served model has of them, until it is retrained or erased."""
        trained = self.versions[self.served]
        alive = (deed for deed in self.deeds if deed.owner)
        live = {deed: deed.owner for deed in self.deeds if deed.live and not deed.too_old}
        return [deed for deed in alive if user in (trained.get(deed), live.get(deed))]

    def _send(self, user, item, kind, **fields):
        time.sleep(0.002)  # Times are in milliseconds, and the model needs them in order.
        assert self.service.click(user, item, type=kind, **fields)["accepted"] == 1
        if kind in WEIGHTS:
            self.deeds.append(Deed(user, item, kind, live=True))

    def _write_order(self, order, user, item, when, new=True):
        with (self.folder / "orders.csv").open("a") as file:
            file.write(f"{order},{user},{item},{when:.3f}\n")
        if new:
            self.deeds.append(Deed(user, item, "purchase", live=False))

    def _hand_over(self, user, to):
        for deed in self.deeds:
            if deed.owner == user:
                deed.owner = to

    def _note_version(self):
        version = ModelRepository(self.folder / "models").current()
        self.versions[version] = {d: d.owner for d in self.deeds if d.owner and not d.too_old}
        self._await(version)

    def _await(self, version):
        eventually(lambda: self.service.get("/ready")["model"] == version)
        self.served = version

    def _run(self, *words):
        done = nextpick(*words, cwd=self.folder)
        assert done.returncode == 0, done.stderr


def _weights(deeds):
    for place, deed in enumerate(deeds):
        undone = any((later.item, later.kind) == (deed.item, "dislike") for later in deeds[place:])
        yield 0 if undone else WEIGHTS[deed.kind]


@pytest.mark.parametrize("seed", range(int(os.environ.get("NEXTPICK_MONTHS", "1"))))
def test_a_shops_month(tmp_path, store, serve, seed):
    shop = Shop(tmp_path, store, serve, f"{seed} {'://' in store}")
    done = []
    for step in (*shop.random.sample(STEPS, len(STEPS)), *FINALE):
        done.append(step)
        print(*done)  # Shown if the test fails.
        getattr(shop, step)()
        shop.check()
