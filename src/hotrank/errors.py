"""The one error that bad input raises, and how a message names an option.

One option is `now=` in Python, `--now` on the command line and the field `now` over HTTP. So a
message holds an `Option`, and the interface that shows the message chooses the spelling.
"""

import json
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

# Unicode keeps these characters for a program's own use, and `repr` escapes them in users' text.
_MARKED = re.compile("\ufdd0(\\w+)(?:(\ufdd1)|\ufdd2([^\ufdd3]*))?\ufdd3")

# The flags that are not simply named after their keywords.
_FLAGS = {
    "method": "-m",
    "start": "--from",
    "source": "--from",
    "params": "--param",
    "folder": "-o",
}


@dataclass(frozen=True)
class Option:
    """An option by its Python keyword, perhaps with an example. Put it in a message's f-string.

    >>> print(InputError(f"Give {Option('scale', '1..5')}, or leave out {Option('like')}."))
    Give scale="1..5", or leave out `like`.
    """

    keyword: str
    # True stands for a switch.
    value: str | bool | None = None

    def __str__(self) -> str:
        value = "\ufdd1" if self.value is True else f"\ufdd2{self.value}" if self.value else ""
        return f"\ufdd0{self.keyword}{value}\ufdd3"

    def as_flag(self) -> str:
        flag = _FLAGS.get(self.keyword, f"--{self.keyword.replace('_', '-')}")
        return f"{flag} {shlex.quote(self.value)}" if isinstance(self.value, str) else flag

    def as_field(self) -> str:
        if self.keyword == "columns" and isinstance(self.value, str):
            # In a request, each role is a field of its own.
            return f"the field `{self.value.partition('=')[0]}`"
        return f'"{self.keyword}": {self._literal}' if self.value else f"`{self.keyword}`"

    def as_keyword(self) -> str:
        if isinstance(self.value, str):
            return f"{self.keyword}={self._literal}"
        return f"{self.keyword}=True" if self.value else f"`{self.keyword}`"

    @property
    def _literal(self) -> str:
        if self.keyword == "params":  # the one option that is a mapping and never text
            return '{{"{}": {}}}'.format(*str(self.value).split("="))
        return json.dumps(self.value, ensure_ascii=False)


def spell(text: str, spelling: Callable[[Option], str]) -> str:
    """Text with its options written as one interface writes them."""
    marked = text.marked if isinstance(text, Message) else text
    return _MARKED.sub(lambda mark: spelling(Option(mark[1], bool(mark[2]) or mark[3])), marked)


class Message(str):
    """Text that reads as it should in Python, and that `spell` can write for other interfaces."""

    marked: str

    def __new__(cls, text: str) -> Self:
        message = super().__new__(cls, spell(text, Option.as_keyword))
        message.marked = text.marked if isinstance(text, Message) else text
        return message


class InputError(ValueError):
    """Something the user can mend. The message says where, what and the cure."""

    def __init__(self, text: str) -> None:
        self.message = Message(text)
        super().__init__(self.message)

    def advising(self, cure: Option) -> "InputError":
        """The same error, led by an option that is ready to paste."""
        return InputError(f"Try {cure}. {self.message.marked}")

    def at(self, where: str) -> "InputError":
        """The same error, with the place where it arose in front."""
        return InputError(f"{where}: {self.message.marked}")


def missing_extra(extra: str) -> InputError:
    return InputError(
        f"This needs the extra hotrank[{extra}]. In hotrank's folder, run: pip install '.[{extra}]'"
    )
