"""The baseline: an async FastAPI route, a Redis list of each history, flat FAISS, a pydantic reply.

It runs on uvloop, httptools and hiredis, with no access log, no metrics and no log of events.
"""

import argparse
from pathlib import Path

import faiss
import numpy as np
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel
from redis.asyncio import Redis

from nextpick.arrays import Floats, part
from nextpick.bundle.format import Bundle
from nextpick.data.strings import Strings

DIM = 64


class Click(BaseModel):
    user: str
    item: str


class Pick(BaseModel):
    item: str
    score: float
    title: str


class Listing(BaseModel):
    items: list[Pick]


def item_vectors(bundle: Bundle) -> Floats:
    """[items, DIM]. A user's vector is the mean of those of their items."""
    return np.ascontiguousarray(bundle.scorer("personal").items[:, :DIM])


def create_app(bundle: Bundle, store: Redis) -> FastAPI:
    ids, titles = (list(Strings(part(f"catalogue.{n}", bundle.arrays))) for n in ("ids", "titles"))
    rows, vectors = {item.encode(): row for row, item in enumerate(ids)}, item_vectors(bundle)
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    app = FastAPI()

    @app.get("/recommend/{user}")
    async def recommend(user: str, n: int = 10) -> Listing:
        seen = {rows[item] for item in await store.lrange(f"history:{user}", 0, -1) if item in rows}
        query = vectors[list(seen) or [0]].mean(axis=0, keepdims=True)
        scores, found = index.search(query, min(n + len(seen), len(ids)))
        ranked = zip(found[0].tolist(), scores[0].tolist(), strict=True)
        best = [(row, score) for row, score in ranked if row not in seen]
        return Listing(items=[Pick(item=ids[r], score=s, title=titles[r]) for r, s in best[:n]])

    @app.post("/events")
    async def record(clicks: list[Click]) -> dict[str, int]:
        for click in clicks:
            await store.rpush(f"history:{click.user}", click.item)
        return {"accepted": len(clicks)}

    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("redis")
    parser.add_argument("--port", type=int, required=True)
    args = parser.parse_args()
    app = create_app(Bundle.open(args.bundle), Redis.from_url(args.redis))
    uvicorn.run(app, host="127.0.0.1", port=args.port, access_log=False, proxy_headers=False)
