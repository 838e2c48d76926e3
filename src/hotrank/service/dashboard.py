"""The page at `/`: one file, whose policy lets nothing run but its own script and style."""

import base64
from functools import cache
from hashlib import sha256
from importlib.resources import files

from hotrank.service.replies import Reply, headers_for


@cache
def page() -> Reply:
    html, style, script = (
        files(__package__).joinpath(f"dashboard.{kind}").read_text(encoding="utf-8")
        for kind in ("html", "css", "js")
    )
    html = html.replace("<style></style>", f"<style>{style}</style>")
    html = html.replace("<script></script>", f"<script>{script}</script>")
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    )
    headers = [*headers_for("text/html; charset=utf-8"), ("content-security-policy", policy)]
    return Reply(200, headers, html.encode())


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(sha256(source.encode()).digest()).decode()}'"
