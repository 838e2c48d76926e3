"""Tallies from a table with a row per item: each is a weighted sum of its columns."""

from hotrank.formula.evaluate import Evaluator
from hotrank.formula.tree import Measure, Number, Tally
from hotrank.reading.columns.roles import count_key
from hotrank.sql.dialects import Dialect
from hotrank.sql.expression import spans
from hotrank.sql.expression.arithmetic import SqlValue
from hotrank.sql.expression.steps import Chain
from hotrank.sql.layout import SqlLayout
from hotrank.sql.select.items import ItemSelect, Plan


class CountsSelect(ItemSelect):
    def __init__(self, dialect: Dialect, layout: SqlLayout, plan: Plan) -> None:
        super().__init__(dialect, layout, plan)
        self._read: dict[str, SqlValue] = {}

    def _tally(self, tally: Tally, name: str) -> SqlValue:
        arithmetic = self.steps.arithmetic
        total = arithmetic.number(0)
        for weight, count in self._parts(tally):
            if total.constant == 0:
                total = arithmetic.multiply(arithmetic.number(weight), count)
            else:
                amount = arithmetic.multiply(arithmetic.number(abs(weight)), count)
                total = (arithmetic.add if weight > 0 else arithmetic.subtract)(total, amount)
        return total

    def _parts(self, tally: Tally) -> list[tuple[float, SqlValue]]:
        """Each count that the tally adds up, after its weight."""
        layout, measure, codes = self.layout, tally.measure, self.layout.feedback.codes
        weighed = [
            (
                measure.actions[codes[action]],
                header,
                action if action == header else count_key(action),
            )
            for action, header in layout.actions.items()
        ]
        for level, header in layout.stars.items():
            weighed.append((_weight(measure, level), header, f"stars_{level:g}"))
        parts = [(weight, self._column(header, name)) for weight, header, name in weighed if weight]
        if "mean" not in layout.columns or measure.rating == Number(0.0):
            return parts
        votes = self._column(layout.columns["votes"], "votes")
        if isinstance(measure.rating, Number):
            return [*parts, (measure.rating.value, votes)]
        mean = self._column(layout.columns["mean"], "mean", spans.RATING)
        return [*parts, (1.0, self.steps.arithmetic.multiply(votes, mean))]

    def _column(self, header: str, name: str, span: spans.Span = spans.COUNT) -> SqlValue:
        if header not in self._read:
            self._read[header] = self._number(self.layout.table.column(header), name, span)
        return self._read[header]

    def write(self, chain: Chain) -> str:
        layout = self.layout
        item = self.own(layout.item_columns["item"])
        query = self._select(item).from_(self._home("item").node()).where(self._recent())
        if layout.items is not layout.table:
            same = self.dialect.same(layout.table.column(layout.columns["item"]), item)
            query = query.join(layout.table.node(), on=same, join_type="left")
        is_dated = "created" in layout.item_columns
        return chain.add(chain.name("counts"), query, materialized=self._materialized and is_dated)


def _weight(measure: Measure, rating: float) -> float:
    return float(Evaluator(lambda _: rating)(measure.rating))
