"""Starts Cornac's or LibRecommender's own server, on given vectors and histories.

This file runs in an environment of its own, whose Python the benchmark takes as `--peers`:

    python -m venv peers
    peers/bin/pip install cornac flask gunicorn sanic "redis[hiredis]" ujson pydantic faiss-cpu
    peers/bin/pip install --no-deps LibRecommender
"""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np


def serve_cornac(shop: Any, redis_url: str, port: int) -> None:
    """Its Flask application, under one gunicorn worker."""
    import cornac

    pairs = [(user, item, 1.0) for user, items in shop["histories"].items() for item in items]
    log = cornac.data.Dataset.from_uir(pairs)
    model = cornac.models.BPR(k=len(shop["items"][pairs[0][1]]), trainable=False).fit(log)
    model.u_factors = np.array([shop["users"][user] for user in log.uid_map], np.float32)
    model.i_factors = np.array([shop["items"][item] for item in log.iid_map], np.float32)
    saved = Path(model.save(".", save_trainset=True)).resolve()
    os.environ.update(MODEL_PATH=str(saved), MODEL_CLASS="cornac.models.BPR")
    command = ["-m", "gunicorn", "--bind", f"127.0.0.1:{port}", "cornac.serving.app:app"]
    os.execv(sys.executable, [sys.executable, *command])


def serve_librecommender(shop: Any, redis_url: str, port: int) -> None:
    """Its Sanic application, over the Redis hashes and the index that its exporter would write."""
    import faiss
    import redis
    from libserving.sanic_serving import embed_deploy

    rows = {item: row for row, item in enumerate(shop["items"])}
    pipeline = redis.Redis.from_url(redis_url).pipeline()
    pipeline.hset("id2item", mapping={str(row): item for item, row in rows.items()})
    for row, (user, items) in enumerate(shop["histories"].items()):
        pipeline.hset("user2id", user, str(row))
        pipeline.hset("user_embed", str(row), json.dumps(shop["users"][user]))
        pipeline.hset("user_consumed", str(row), json.dumps([rows[item] for item in items]))
    pipeline.execute()
    vectors = np.array(list(shop["items"].values()), np.float32)
    index = faiss.index_factory(vectors.shape[1], "IVF80,Flat", faiss.METRIC_INNER_PRODUCT)
    index.train(vectors)
    index.add(vectors)
    index.nprobe = 10
    faiss.write_index(index, "index.faiss")
    embed_deploy.find_index_path = lambda: "index.faiss"
    os.environ["REDIS_HOST"] = redis_url.removeprefix("redis://")
    embed_deploy.app.run("127.0.0.1", port, access_log=False, single_process=True)


if __name__ == "__main__":
    servers = {"Cornac": serve_cornac, "LibRecommender": serve_librecommender}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=servers)
    parser.add_argument("shop", type=Path, help="JSON of `users`, `items` and `histories`, by id.")
    parser.add_argument("redis")
    parser.add_argument("--port", type=int, required=True)
    args = parser.parse_args()
    os.chdir(args.shop.parent)
    servers[args.peer](json.loads(args.shop.read_bytes()), args.redis, args.port)
