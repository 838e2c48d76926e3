"""Made-up titles for the posts of a hobby forum."""

import numpy as np
import polars as pl

from hotrank.simulate.draws import pick

# From the busiest group to the quietest.
SUBJECTS = {
    "cooking": (
        "sourdough", "cast iron", "knife sharpening", "fresh pasta", "pickling", "cold brew",
        "dumplings", "stock from scraps", "puff pastry", "wok cooking", "flatbread", "chilli oil",
    ),
    "programming": (
        "code review", "query plans", "flaky tests", "time zones", "type checking", "caching",
        "shell scripts", "schema changes", "profiling", "regular expressions", "logging", "parsers",
    ),
    "gardening": (
        "compost", "raised beds", "balcony tomatoes", "seed saving", "drip irrigation", "pruning",
        "clay soil", "winter salad", "slug control", "grafting", "wildflower lawns", "mulching",
    ),
    "cycling": (
        "tubeless tyres", "winter commuting", "wheel building", "hill climbs", "chain wax",
        "cargo bikes", "night riding", "disc brakes", "touring", "saddle fit", "gravel routes",
    ),
    "astronomy": (
        "star trails", "mirror grinding", "meteor showers", "light pollution", "double stars",
        "lunar sketching", "binoculars", "comet hunting", "solar filters", "polar alignment",
    ),
    "woodwork": (
        "dovetails", "hand planes", "oil finishes", "steam bending", "spoon carving", "veneer",
        "reclaimed oak", "workbenches", "hide glue", "bowl turning",
    ),
}  # fmt: skip
PATTERNS = (
    "What {count} months of {subject} taught me",
    "{count} mistakes I made with {subject}",
    "{count} small tips on {subject}",
    "{count} myths about {subject}, tested",
    "Week {count} of my experiment with {subject}",
    "Notes on {subject}, part {count}",
    "My first {count} days with {subject}",
    "A {count}-minute guide to {subject}",
    "Why I gave up on {subject} after {count} tries",
    "Back to {subject} after {count} years: what has changed?",
    "Is there a cheaper way into {subject}?",
    "What do you wish you had known about {subject}?",
    "The case against {subject}",
    "I changed my mind about {subject}",
)


def invent_titles(rng: np.random.Generator, count: int) -> pl.DataFrame:
    """A `title` and its `group` for each of `count` posts."""
    rows = [
        (pattern.format(subject=subject, count=number), group, 1 / rank)
        for rank, (group, subjects) in enumerate(SUBJECTS.items(), start=1)
        for subject in subjects
        for pattern in PATTERNS
        for number in range(3, 21)
    ]
    titles = pl.DataFrame(rows, schema=["title", "group", "weight"], orient="row")
    titles = titles.unique(maintain_order=True)
    return titles.drop("weight")[pick(rng, titles["weight"].to_numpy(), count)]
