"""Compiled patterns against RE2: google-re2's syntax and matches, and TensorFlow's replacements.

PATTERNS=20000 SEED=1 in the environment makes a longer run.
"""

# ruff: noqa: SIM905

import os
import random
import struct

import numpy as np
import pytest
import re2
import tensorflow as tf
from support import run

from tflite_ops import converter
from tflite_ops.model_file import Model, Subgraph, Tensor, operator, to_bytes
from tflite_ops.model_file.strings import string_constant
from tflite_ops.ops.strings.regex.compiler import compile_pattern
from tflite_ops.ops.strings.regex.parser import parse
from tflite_ops.ops.strings.regex.tree import BadPattern, has_unclear_end

COUNT, SEED = int(os.environ.get("PATTERNS", 600)), int(os.environ.get("SEED", 0))
QUIET = re2.Options()
QUIET.log_errors = False

ATOMS = r"""a a a b b c A k é 猫 . . \. \n \x00 \x{e9} \141 [ab] [^a] [^\n] [a-é] [^é-猫] []a] [a-]
    [[:alpha:]] [[:^space:]b] \d \w \W \s \S [\D] \p{Greek} \P{Han} \pZ \C ^ $ \A \z \b \B \Qa.\E
    (?:) ς ß""".split()
REPEATS = "* + ? *? +? ?? {2} {0,2} {1,2}? {2,} {0} {1,}?".split()
BRACKETS = "( ( ( (?: (?: (?i: (?s: (?m: (?U: (?-i:".split()
TOKENS = r"""( ) ) [ ] [^ { } {1 , 2} {1001} {500} {2,1} {01} * + ? | \ - ^ : (? (?P<n> (?<m> i -s P
    < = ! > \Q \E \p \P L {L} {^Lu} {Nope} \x 4f {110000} \0 \1 \8 7 \Z \_ \e \é [:word:] [:no:]
    \d \b a z é""".split()
LETTERS = [each.encode() for each in "aaabbcAKkK \n.1_éÉσΣς猫ẞ\0"]
NOT_LETTERS = [b"\xff", b"\xc3", b"\x80", b"\xed\xa0\x80", b"\xe0\x80\x80", b"\xf4\x90\x80\x80"]


def pattern_of(draw, depth=0):
    def piece():
        is_atom = depth > 2 or draw.random() < 0.7
        part = (
            draw.choice(ATOMS)
            if is_atom
            else f"{draw.choice(BRACKETS)}{pattern_of(draw, depth + 1)})"
        )
        return part + (draw.choice(REPEATS) if draw.random() < 0.4 else "")

    lengths = draw.choices([0, 1, 1, 1, 2, 2, 3], k=draw.choice([1, 1, 2, 3]))
    return "|".join("".join(piece() for _ in range(length)) for length in lengths)


def texts_of(draw, count):
    alphabets = draw.choices([LETTERS[:6], LETTERS, LETTERS + NOT_LETTERS], k=count)
    return np.array([b"".join(draw.choices(x, k=draw.randrange(8))) for x in alphabets], object)


def results(texts, uses):
    """Each use is an op's name, its attributes, and its rewrite if it has one."""
    graph = Subgraph([x := Tensor("x", "string", (-1,))])
    for name, attributes, *rewrite in uses:
        graph.outputs.append(y := Tensor("y", "string" if rewrite else "bool", (-1,)))
        graph.operators.append(operator(name, [x, *map(string_constant, rewrite)], [y], attributes))
    return [each.tolist() for each in run(to_bytes(Model([graph])), [texts])]


def matching(pattern):
    return "CompiledRegexMatch", {"program": compile_pattern(pattern, to_the_end=True).program}


def replacing(pattern, rewrite, **attributes):
    return "CompiledRegexReplace", compile_pattern(pattern)._asdict() | attributes, rewrite


def faults_of(pattern, texts):
    compiled = re2.compile(pattern, QUIET)
    numbers = range(min(compiled.groups, 9) + 1)
    rewrite = b"<%s>" % b"|".join(rb"\%d" % number for number in numbers)

    def replaced_once(text):
        if not (found := compiled.search(text)):
            return text
        groups = b"|".join(found[number] or b"" for number in numbers)
        return b"%s<%s>%s" % (text[: found.start()], groups, text[found.end() :])

    uses, expected = [matching(pattern)], [[bool(compiled.fullmatch(text)) for text in texts]]
    if not has_unclear_end(parse(pattern)[0]):
        uses += [replacing(pattern, rewrite, replace_global=each) for each in (False, True)]
        expected.append([*map(replaced_once, texts)])
        expected.append(tf.strings.regex_replace(texts, pattern, rewrite).numpy().tolist())
    found = results(texts, uses)
    return [
        f"{pattern} on {text[:40]} gives {got!r:.80}, not {want!r:.80}"
        for ours, theirs in zip(found, expected, strict=True)
        for text, got, want in zip(texts, ours, theirs, strict=True)
        if got != want
    ][:1]


def test_random_patterns_match_as_in_re2():
    draw = random.Random(SEED)
    patterns = [pattern_of(draw).encode() for _ in range(COUNT)]
    assert sum(has_unclear_end(parse(each)[0]) for each in patterns) < COUNT / 4
    faults = [fault for each in patterns for fault in faults_of(each, texts_of(draw, 40))]
    assert not faults, "\n".join([str(len(faults)), *sorted(faults, key=len)[:30]])


def test_it_takes_the_patterns_that_re2_takes():
    def groups(compile_it, error):
        try:
            return compile_it()
        except error:
            return None

    draw, verdicts = random.Random(SEED), {}
    for _ in range(10 * COUNT):
        pattern = "".join(draw.choices(TOKENS, k=draw.randint(1, 6))).encode()
        verdicts[pattern] = (
            groups(lambda: parse(pattern)[1], BadPattern),  # noqa: B023
            groups(lambda: re2.compile(pattern, QUIET).groups, re2.error),  # noqa: B023
        )
    assert not {pattern: pair for pattern, pair in verdicts.items() if pair[0] != pair[1]}
    taken = [pattern for pattern, (ours, _) in verdicts.items() if ours is not None]
    assert COUNT < len(taken) < 8 * COUNT
    for pattern in [each for each in taken if b"{500}" not in each][: COUNT // 2]:
        texts = np.array([pattern, pattern.replace(b"\\", b""), *map(str.encode, TOKENS)], object)
        assert not faults_of(pattern, texts)


@pytest.mark.parametrize(
    "pattern", ["[Kk]", "[Kk]|x", "x|[Ss]", "[^é]|é", "(a|" * 50 + "b)+c" * 50]
)
def test_patterns_that_re2_simplifies_or_that_are_deep(pattern):
    assert not faults_of(pattern.encode(), np.array([*LETTERS, *NOT_LETTERS, b"\xc5\xbf"], object))


@pytest.mark.parametrize("pattern", [rb"[[:punct:]\0]", rb"a", rb"\C", rb"[a\xe9]", rb"a\b"])
def test_matches_of_one_byte_are_removed(pattern):
    texts = texts_of(random.Random(0), 200)
    cases = [(rewrite, each) for rewrite in (b"", rb"\x", rb"\1") for each in (False, True)]
    expected = [tf.strings.regex_replace(texts, pattern, *each).numpy().tolist() for each in cases]
    uses = [replacing(pattern, rewrite, replace_global=each) for rewrite, each in cases]
    assert results(texts, uses) == expected


def test_a_pattern_with_more_states_than_are_kept():
    """Read backwards, it has to remember each of the last 13 letters."""
    draw = random.Random(0)
    texts = np.array([bytes(draw.choices(b"ab", k=size)) for size in (30_000, 9, 5000) * 2], object)
    assert not faults_of(rb"([ab]{12})a(b*)", texts)
    assert not faults_of(rb"[ab]{12}a[ab]*", texts)


def test_patterns_that_make_other_matchers_take_for_ever():
    """The last is quadratic in RE2 itself, which reads to the end for each match."""
    text = b"a" * 1_000_000
    uses = [matching(rb"(a*)*b"), matching(rb"(a|aa)+"), replacing(rb"a*b|a", b"c")]
    assert results(np.array([text], object), uses) == [[False], [True], [b"c" * len(text)]]


def test_classes_and_cases_are_tensorflows_on_every_code_point():
    text = "".join(map(chr, range(0x110000))).encode(errors="surrogatepass")
    texts = np.array([text], object)
    patterns = [rb"\PL+", rb"(?i)\P{Lu}+", rb"[^\pN\p{Han}\p{Cs}]+", rb"(?i)[^\x{100}-\x{1fff}k]+"]
    expected = [tf.strings.regex_replace(texts, each, "").numpy().tolist() for each in patterns]
    assert results(texts, [replacing(each, b"") for each in patterns]) == expected


def test_a_pattern_that_cannot_be_compiled_is_refused_at_conversion():
    patterns = {
        "is not a constant": lambda x: x[0],
        "more than 25,000 instructions": lambda x: r"\pL{900}",
        "brackets more than 50 deep": lambda x: "(" * 51 + ")" * 51,
        "is nested too deeply": lambda x: "a" + "(?i)*" * 2000,
        "a backreference or an unknown escape at position 3": lambda x: r"(a)\1",
        "a lookaround": lambda x: "(?=a)",
        "prefers to match nothing": lambda x: "(a*|b)+",
    }

    def function(x):
        return [tf.strings.regex_replace(x, each(x), "") for each in patterns.values()]

    with pytest.raises(converter.ConversionError) as error:
        converter.convert(
            tf.function(function, [tf.TensorSpec([None], tf.string)], autograph=False)
        )
    for reason in patterns:
        assert re2.search(f"RegexReplace, but its pattern .*{reason}", str(error.value))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([1], "is cut short"),
        ([2, 1, 0, 0, 0, 0, 0], "has version 2"),
        ([1, 2, 0, 0, 0, 0, 0], "does not have the size"),
        ([1, 1, 0, 1, 0, 0, 0], "starts past its end"),
        *(
            ([1, 1, 0, 0, *bad], "is out of range")
            for bad in ([5, 0, 0], [2, 1, 0], [2, 0, 1], [1, 0, 0], [4, 0, 20])
        ),
    ],
)
def test_a_damaged_program_is_an_error(words, message):
    use = "CompiledRegexMatch", {"program": struct.pack(f"<{len(words)}H", *words)}
    with pytest.raises(RuntimeError, match=f"CompiledRegexMatch: .*program {message}"):
        results(np.array([b"a"], object), [use])
