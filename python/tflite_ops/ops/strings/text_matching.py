"""TensorFlow's ops on regular expressions, and the two native ops that run them once compiled."""

from __future__ import annotations

from functools import partial
from typing import Any

from ...language import builder as b
from ...language.builder import CannotLower, Term
from ..composite import composite
from ..drawing import Arguments, Draw
from ..op_defs import Attribute, OpDef, arguments
from .regex.compiler import Compiled, compile_pattern
from .regex.tree import BadPattern
from .samples import sentences, string_op, texts

_matcher = partial(string_op, source="strings/regex.cc")

_PUNCTUATION, _TWO_WORDS, _ANIMAL = rb"[[:punct:]]", rb"(\pL+) (\pL+)", rb".*(fox|dog) \w+.*"
_PATTERNS = (
    *(_PUNCTUATION, _TWO_WORDS, _ANIMAL),
    *(rb"", rb".*", rb"(?s).*a.*", rb"\s+", rb"[^a-z]", rb"(a|ab)(b*)", rb"\C{0,3}?"),
    *(rb"\b(\w)(\w*)", rb"(?m)^|$", rb"(?i)[^\x{3c3}k]*", rb"(\p{Nl}|\S)+?(,)?", rb"(a*)*\x00?"),
)
_REWRITES = (b"", b"", b"_", b"\xff\0", rb"<\0>", rb"\2\\\1", rb"a\x")


def _compiled(pattern: bytes, *, to_the_end: bool) -> Compiled:
    try:
        return compile_pattern(pattern, to_the_end=to_the_end)
    except BadPattern as fault:
        shown = pattern[:60].decode(errors="replace") + "..." * (len(pattern) > 60)
        raise CannotLower(f"its pattern {shown!r} {fault}") from None


def _match(pattern: bytes) -> Arguments:
    return {"program": _compiled(pattern, to_the_end=True).program}


def _replace(pattern: bytes) -> Arguments:
    return _compiled(pattern, to_the_end=False)._asdict()


def _match_in_tensorflow(tf: Any, input: Any, program: bytes) -> Any:
    pattern = next(each for each in _PATTERNS if _match(each)["program"] == program)
    return tf.raw_ops.StaticRegexFullMatch(input=input, pattern=pattern)


def _replace_in_tensorflow(
    tf: Any, input: Any, rewrite: Any, replace_global: bool, **compiled: Any
) -> Any:
    pattern = next(each for each in _PATTERNS if _replace(each) == compiled)
    return tf.raw_ops.RegexReplace(
        input=input, pattern=pattern, rewrite=rewrite, replace_global=replace_global
    )


@_matcher(
    "CompiledRegexMatch",
    "whether a compiled pattern matches at the start of each string",
    own_definition=OpDef(
        "CompiledRegexMatch",
        arguments("input:string"),
        arguments("output:bool"),
        {"program": Attribute("string")},
    ),
    reference=_match_in_tensorflow,
    timed=lambda d, n: {"input": sentences(d, n), **_match(_ANIMAL)},
)
def _compiled_matches(d: Draw) -> Arguments:
    return {"input": texts(d), **_match(d.one_of(*_PATTERNS))}


@_matcher(
    "CompiledRegexReplace",
    "replaces the matches of a compiled pattern",
    own_definition=OpDef(
        "CompiledRegexReplace",
        arguments("input:string rewrite:string"),
        arguments("output:string"),
        {
            "program": Attribute("string"),
            "groups": Attribute("int", least=0, most=2**31 - 1),
            "replace_global": Attribute("bool", True, True),
        },
    ),
    ranks={"rewrite": 0},
    reference=_replace_in_tensorflow,
    timed=lambda d, n: [
        {"input": sentences(d, n), "rewrite": rewrite, **_replace(pattern)}
        for pattern, rewrite in ((_PUNCTUATION, b""), (_TWO_WORDS, rb"\2 \1"))
    ],
)
def _compiled_replacements(d: Draw) -> Arguments:
    return {"input": texts(d), "rewrite": d.one_of(*_REWRITES), **_replace(d.one_of(*_PATTERNS))}


def _matches(d: Draw) -> Arguments:
    return {"input": texts(d), "pattern": d.one_of(*_PATTERNS, b"(a", rb"\1")}


def _replacements(d: Draw) -> Arguments:
    return _matches(d) | {"rewrite": d.one_of(*_REWRITES)}


def _constant(pattern: Term) -> bytes:
    if not isinstance(pattern.value, bytes):
        raise CannotLower("its pattern is not a constant, and patterns are compiled at conversion")
    return pattern.value


def _text(attribute: str) -> Term:
    return Term("string", (), value=attribute.encode(errors="surrogateescape"))


@composite(
    "RegexFullMatch",
    "whether a constant pattern matches the whole of each string",
    draw=_matches,
    ranks={"pattern": 0},
)
def regex_full_match(x: Term, pattern: Term) -> Term:
    return b.op("CompiledRegexMatch", [x], x.known_shape, "bool", **_match(_constant(pattern)))


@composite("StaticRegexFullMatch", "the same, with the pattern as an attribute", draw=_matches)
def static_regex_full_match(x: Term, *, pattern: str) -> Term:
    return regex_full_match(x, _text(pattern))


@composite(
    "RegexReplace",
    "replaces the matches of a constant pattern",
    draw=_replacements,
    ranks={"pattern": 0, "rewrite": 0},
)
def regex_replace(x: Term, pattern: Term, rewrite: Term, *, replace_global: bool) -> Term:
    options = _replace(_constant(pattern)) | {"replace_global": bool(replace_global)}
    return b.op("CompiledRegexReplace", [x, rewrite], x.known_shape, **options)


@composite("StaticRegexReplace", "the same, with both as attributes", draw=_replacements)
def static_regex_replace(x: Term, *, pattern: str, rewrite: str, replace_global: bool) -> Term:
    return regex_replace(x, _text(pattern), _text(rewrite), replace_global=replace_global)
