"""Saving the part of a board's schema that writes can change, and a formula depends on."""

from dataclasses import astuple, replace
from typing import Annotated, Self

import msgspec

from hotrank.log.meaning import Meaning
from hotrank.log.schema import Schema

Step = Annotated[float, msgspec.Meta(ge=0.1, le=1)]


class SchemaSnapshot(msgspec.Struct, array_like=True, frozen=True):
    """A schema in a form small enough for a cursor. `present` has the action codes in use."""

    present: bytes
    scale: tuple[float, float, float, Step] | None
    has_answers: bool
    totals: tuple[str, ...]

    @classmethod
    def of(cls, schema: Schema) -> Self:
        feedback = schema.feedback
        present = bytes(sorted(feedback.codes[name] for name in feedback.present))
        scale = None if feedback.scale is None else astuple(feedback.scale)[:4]
        return cls(present, scale, schema.has_answers, tuple(sorted(schema.totals)))

    def restore(self, schema: Schema) -> Schema:
        """The schema as it was, from a later one under the same settings."""
        codes, scale = schema.feedback.codes, None
        present = frozenset(name for name, code in codes.items() if code in self.present)
        if self.scale:
            low, high, like, step = self.scale
            unrated = None if (current := schema.feedback.scale) is None else current.unrated
            meaning = Meaning.parse({"scale": (low, high), "like": like, "unrated": unrated})
            scale = replace(meaning.scale_for(), step=step)
        return replace(
            schema,
            feedback=replace(schema.feedback, present=present, scale=scale),
            has_answers=self.has_answers,
            totals=schema.totals.intersection(self.totals),
        )
