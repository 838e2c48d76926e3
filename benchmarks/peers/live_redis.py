"""The usual hot list: FastAPI over a Redis sorted set. Its scores are stored, and so never age."""

import os
import time

from fastapi import FastAPI
from pydantic import BaseModel
from redis.asyncio import Redis

app = FastAPI()
redis = Redis(host="127.0.0.1", port=int(os.environ["REDIS_PORT"]), decode_responses=True)


class Event(BaseModel):
    item: str
    action: str


class Entry(BaseModel):
    rank: int
    item: str
    score: float


class Page(BaseModel):
    now: float
    items: list[Entry]


# A response model is FastAPI's quickest way to JSON.
@app.get("/v1/boards/{board}/top", response_model=Page)
async def top(board: str, k: int = 25) -> dict:
    rows = await redis.zrevrange(board, 0, k - 1, withscores=True)
    items = [{"rank": n, "item": item, "score": score} for n, (item, score) in enumerate(rows, 1)]
    return {"now": time.time(), "items": items}


@app.post("/v1/boards/{board}/events")
async def events(board: str, batch: list[Event]) -> dict[str, int]:
    for event in batch:
        await redis.zincrby(board, 1 if event.action == "up" else -1, event.item)
    return {"accepted": len(batch)}
