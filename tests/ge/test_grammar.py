import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cgplex.errors import CgplexError
from cgplex.ge import Grammar, LogicProblem, Problem, Samples, evolve

MIXED = """
<s> ::= <e> | [<e>;<e>;<e>;<e>;<n>]
<e> ::= f(<e>, <e>) | <v> | -<e> | <n>
<v> ::= a | b | ""
<n> ::= GE_RANGE:300
"""


def alternatives(grammar):
    return {name: [p.fill(p.holes) for p in rule] for name, rule in grammar.rules.items()}


def plain_map(grammar, genome):
    """Recursive descent: (text, nodes, depth, remainders), or None."""
    codons, remainders = iter(genome), []

    def expand(name):
        rule = grammar.rules[name]
        remainders.append(next(codons) % len(rule))
        production = rule[remainders[-1]]
        parts = [expand(hole) for hole in production.holes] or [(None, 1, 1)]
        texts, nodes, depths = zip(*parts, strict=True)
        return production.fill(texts[: len(production.holes)]), 1 + sum(nodes), 1 + max(depths)

    try:
        return (*expand(grammar.start), tuple(remainders))
    except StopIteration:
        return None


def test_the_counting_rules():
    found = Grammar.parse("<e> ::= and(<e>, <e>) | not(<e>) | x0 | x1").map([4, 2, 1, 7, 99])
    assert found.expression == "and(x0, not(x1))"
    assert (found.used_codons, found.nodes, found.depth) == (4, 6, 4)
    assert found.remainders == (0, 2, 1, 3)


def test_a_rule_with_one_production_takes_a_codon_and_nothing_wraps():
    grammar = Grammar.parse("<s> ::= <v>!\n<v> ::= a | b")
    assert grammar.map([0, 1]).expression == "b!"
    assert grammar.map([1]) is None
    assert grammar.map([]) is None


@settings(max_examples=300)
@given(st.lists(st.integers(0, 255) | st.integers(0, 65535), min_size=1, max_size=60))
def test_mapping_agrees_with_recursive_descent(genome):
    grammar = Grammar.parse(MIXED)
    found = grammar.map(genome)
    facts = found and (found.expression, found.nodes, found.depth, found.remainders)
    assert facts == plain_map(grammar, genome)


def test_comments_quotes_ranges_and_continued_lines():
    text = r"""
        # it's a comment | with <signs>
        <e> ::= <e> "|" <n> |   # either way round
                '#' | " "
              | a < b | "<e>" | 'say "hi"\n'
        <n> ::=
            | GE_RANGE:2 | GE_RANGE:dataset_n_vars
    """
    assert alternatives(Grammar.parse(text, n_vars=3)) == {
        "<e>": ["<e> | <n>", "#", " ", "a < b", "<e>", 'say "hi"\n'],
        "<n>": ["0", "1", "0", "1", "2"],
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_files_from_windows(tmp_path, encoding):
    path = tmp_path / "g.bnf"
    path.write_bytes("<e> ::= é |\r\n\t<e>b \r\n".encode(encoding))
    assert alternatives(Grammar.read(path)) == {"<e>": ["é", "<e>b"]}


@pytest.mark.parametrize(
    ("name", "choices"),
    [
        ("grape_parity5", [2, 4, 5]),
        ("grape_heartDisease", [5, 2, 5, 20, 6, 10]),
        ("ponyge2_letter", [2, 3, 5, 2, 5, 5, 2, 21, 21]),
        ("ponyge2_supervised_learning", [6, 4, 2, 10]),
        ("ponyge2_PCRE", [2, 10, 8, 6, 2, 5, 4, 3, 3, 2, 26, 26, 10, 33]),
    ],
)
def test_grammars_from_other_libraries(shared, name, choices):
    grammar = Grammar.read(shared / "grammars" / f"{name}.bnf", n_vars=4)
    assert [len(rule) for rule in grammar.rules.values()] == choices
    best = evolve(Problem(grammar, len), population=20, generations=2).best
    assert best.train_error == len(best.expression)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing", "has no rules"),
        ("<expr> ::= a |\n <exp>", "line 2: <exp> is not defined. Did you mean '<expr>'"),
        ("<s> ::= <e>\n\n<e> ::= not(<e>)", "line 3: <e> can never end"),
        ("<e> ::= a\n<e> ::= b", "line 2: <e> is defined again"),
        ("<e> ::= a |", "line 1: <e> has an empty alternative"),
        ("<e> ::= <v>\n<v> := a", "line 2: expected '<name> ::= ...'"),
        ('<e> ::= "a', "never closed"),
        ("<e> ::= GE_RANGE:999999999", "N from 1 to"),
        ("<e> ::= x[GE_RANGE:3]", "alternative of its own"),
        ("<e> ::= GE_RANGE:dataset_n_vars", "Give n_vars"),
        ("<e> ::= " + "GE_RANGE:60000|" * 999 + "a", "over 65,536 alternatives"),
    ],
)
def test_mistakes_name_their_line(text, message):
    with pytest.raises(CgplexError, match=re.escape(message)):
        Grammar.parse(text)


def test_explosive_grammars_are_bounded_or_refused():
    bushy = Grammar.parse("<e> ::= " + "<e>" * 40 + " | a")
    first = evolve(Problem(bushy, len), population=10, generations=1).best.history[0]
    assert 100 < first.mean_nodes < 6100
    doubling = "".join(f"<r{i}> ::= <r{i + 1}><r{i + 1}>\n" for i in range(60)) + "<r60> ::= a"
    with pytest.raises(CgplexError, match="smallest expression takes over"):
        evolve(Problem(Grammar.parse(doubling), len))
    chain = "".join(f"<r{i}> ::= <r{i + 1}>\n" for i in range(3000)) + "<r3000> ::= a"
    with pytest.raises(CgplexError, match="depth 3002, but `max_depth` is 90"):
        evolve(Problem(Grammar.parse(chain), len))


PIECES = st.sampled_from(
    [
        *("<a>", "<b>", "<a><a><a>", "|", "|", "\n", " ", "::=", '"', "'", "#", "<", "\\", "\0"),
        *("x[", "]", "x[0]", "1", "not(", "and(", "if(", ",", ")", "(", "or", "o0 =", ";"),
        *("GE_RANGE:2", "not(<a>)", "x[<b>]", "if(<a>,<b>,<a>)"),
    ]
)
BODIES = st.lists(PIECES, max_size=6).map("".join)


@settings(max_examples=400)
@given(st.text(max_size=30) | st.builds("<a> ::= x[1] | {}\n<b> ::= 0|{}1".format, BODIES, BODIES))
def test_any_text_gives_a_result_or_a_message(text):
    samples = Samples(np.eye(2), [0, 1])
    try:
        run = evolve(LogicProblem(Grammar.parse(text), samples), population=6, generations=1).best
    except CgplexError as error:
        assert str(error).startswith("grammar")
    else:
        assert run.train_error in (0, 0.5, 1)
