"""Characters that word processors and web pages substitute for TOML's own punctuation."""

import re
import unicodedata

STRING_OR_COMMENT = re.compile(
    r'"""(?:\\.|[^\\])*?"""' r"|'''.*?'''" r'|"(?:\\.|[^"\\\n])*"' r"|'[^'\n]*'|#[^\n]*", re.S
)
QUOTES = "‘’‚‛“”„‟«»‹›′″´`＂＇"
DASHES = "‐‑‒–—―−"


def _suggest_fix(character: str) -> str | None:
    """Return the fix for a substitute character, or None for any other."""
    if character in QUOTES:
        return 'Replace it with a straight quote (")'
    if character in DASHES:
        return "Replace it with a hyphen (-)"
    if character.isascii():
        return None
    if character.isspace():
        return "Replace it with an ordinary space or line end"
    if unicodedata.category(character) == "Cf":
        return "It is invisible: delete it"
    if (replacement := unicodedata.normalize("NFKC", character)).isascii():
        return f"Replace it with {replacement!r}"
    return None


def describe_confusable_character(document: str, error_index: int) -> str | None:
    """Name the non-TOML character that caused the syntax error at ``error_index``, if any."""
    syntax = STRING_OR_COMMENT.sub(lambda match: " " * len(match[0]), document)
    line_end = (document + "\n").index("\n", error_index)
    indices = [index for index in range(line_end) if _suggest_fix(syntax[index])]
    if unpaired_quote := re.search("[\"']", syntax[:line_end]):
        # A string that a curly quote closes extends to the next straight quote, or the line's end.
        line_start = document.rfind("\n", 0, unpaired_quote.start()) + 1
        line = document[line_start:].partition("\n")[0]
        indices = [index for index in indices if index < unpaired_quote.start()]
        indices += [line_start + match.start() for match in re.finditer(f"[{QUOTES}]", line)]
    if not syntax[error_index : error_index + 1].isascii():
        indices.append(error_index)
    if not indices:
        return None
    index = indices[0]
    character = document[index]
    line_number, column = document.count("\n", 0, index) + 1, index - document.rfind("\n", 0, index)
    name = unicodedata.name(character, "control character").lower()
    fix = _suggest_fix(character) or "TOML allows it only inside quotes"
    return f"line {line_number}, column {column} has a {name} (U+{ord(character):04X}). {fix}"
