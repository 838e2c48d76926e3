"""Live ranking: boards that take events as they happen.

`write` checks a request and makes it a change, `store` puts the change on disk, and `state` adds it
to the board in memory. `read` then scores only the few items that could be leading.
"""
