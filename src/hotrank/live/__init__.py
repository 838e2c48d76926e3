"""Live ranking: boards that take events as they happen, and the service around them.

A write is checked (`draft`), stored as a `change` in the `journal`, and then added to the board's
`ledger` and `scoreboard`. A read scores a `shortlist` of the items that could be leading.
"""
