import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cgplex.errors import CgplexError
from cgplex.ge import Grammar, LogicProblem, Samples, benchmark
from cgplex.ge.benchmarks import LED_DIGITS
from cgplex.ge.initialisation import pi_grow
from cgplex.ge.mapping import genomes_of, map_genomes
from cgplex.ge.samples import read_samples
from cgplex.selection.stream import stream_from

PLAIN = {
    "and_": lambda a, b: (a != 0) & (b != 0),
    "or_": lambda a, b: (a != 0) | (b != 0),
    "xor_": lambda a, b: (a != 0) ^ (b != 0),
    "not_": lambda a: a == 0,
    "nand_": lambda a, b: (a == 0) | (b == 0),
    "nor_": lambda a, b: (a == 0) & (b == 0),
    "if_": np.where,
}


def interpret(expression, samples):
    """Let Python evaluate the text, on whole numbers."""
    code = re.sub(r"\b(and|or|xor|not|nand|nor|if)_?\(", r"\1_(", expression).replace(":, ", "")
    scope = PLAIN | dict(zip(samples.names, samples.inputs.T, strict=True)) | samples.classes
    scope["x"] = samples.inputs.T
    if "=" not in code:
        return eval(code, scope)
    exec(code, scope)
    return 2 * (scope["o1"] != 0) + (scope["o0"] != 0)


def check_against_the_interpreter(problem, seed=0):
    grammar, rng = problem.grammar, np.random.default_rng(seed)
    population = map_genomes(grammar.table, pi_grow(grammar, 40, 7, stream_from(rng)), 90)
    scorer, _ = replace(problem, test_share=0).scorers(rng)
    errors = scorer(population, np.arange(40))
    assert errors.row_means().tolist() == np.asarray(errors).mean(axis=1).tolist()
    for index, wrong in enumerate(np.asarray(errors)):
        expression = grammar.individual(population, index).expression
        assert (wrong == (interpret(expression, problem.samples) != problem.samples.target)).all()


def errors_of(text, samples):
    problem = LogicProblem(Grammar.parse(text), samples)
    population = map_genomes(problem.grammar.table, genomes_of([np.zeros(9)]), 90)
    scorer, _ = problem.scorers(np.random.default_rng(0))
    return np.asarray(scorer(population, np.arange(1)))[0]


@pytest.mark.parametrize("name", ["mux11", "parity5", "car", "led", "mux6", "parity3"])
def test_benchmarks_agree_with_the_interpreter(name):
    check_against_the_interpreter(benchmark(name))


ALTERNATIVES = [
    *("and(<e>,<e>)", "or_(<e>, b)", "xor(<e>, <e>)", "nand(<e>, not(<e>))", "nor(2, <e>)"),
    *("if(<e>, <e>, <e>)", "if(<i>, 3, if(<e>, <e>, high))", "<op>(<e>, <e>)", "(<e>)", "<i>"),
    *("x[:, <i>]", "x[<n>]", "<op>(x[<i>], <op>(<e>, x[<n>]))", "and(or(<e>,<e>),if(<e>,<e>,<e>))"),
]


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from(ALTERNATIVES), min_size=1, max_size=6),
    st.sampled_from(["<e>", "o1 = <e>; o0 = <e>", "o0 = <e>; o1 = a;"]),
    st.sampled_from([1, 63, 64, 65, 513]),
)
def test_any_grammar_agrees_with_the_interpreter(alternatives, start, rows):
    text = f"""
        <s> ::= {start}
        <e> ::= {" | ".join(alternatives)} | a | if(c, 2, 3)
        <op> ::= and | n<or> | x<or>
        <or> ::= or | or_
        <i> ::= GE_RANGE:4
        <n> ::= <i> | 1<i> | 9
    """
    rng = np.random.default_rng(rows)
    inputs, target = rng.random((rows, 14)) < 0.5, rng.integers(0, 4, rows)
    samples = Samples(inputs, target, tuple("abcdefghijklmn"), {"high": 3})
    check_against_the_interpreter(LogicProblem(Grammar.parse(text), samples), rows)


def test_grapes_parity_grammar(shared):
    grammar = Grammar.read(shared / "grammars" / "grape_parity5.bnf")
    check_against_the_interpreter(replace(benchmark("parity5"), grammar=grammar))


def test_bracketed_infix():
    samples = Samples([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 1, 0])
    assert not errors_of("<e> ::= (<v> <op> not(x[1]))\n<v> ::= x[0]\n<op> ::= AND", samples).any()


def test_the_known_multiplexer_is_right():
    half = "if(x[1], if(x[0], x[{3}], x[{2}]), if(x[0], x[{1}], x[{0}]))"
    text = f"<e> ::= if(x[2], {half.format(7, 8, 9, 10)}, {half.format(3, 4, 5, 6)})"
    assert errors_of(text, benchmark("mux11").samples).tolist() == [False] * 2048


def test_car_and_led_samples():
    car, led = benchmark("car").samples, benchmark("led").samples
    assert Counter(car.target.tolist()) == {0: 1210, 1: 384, 2: 69, 3: 65}
    assert car.inputs.shape == (1728, 21)
    assert (car.inputs.sum(axis=1) == 6).all()
    assert not car.target[car.inputs[:, car.names.index("safety_low")]].any()
    segments = np.array([[lit == "1" for lit in digit] for digit in LED_DIGITS])
    assert segments.sum(axis=1).tolist() == [6, 2, 5, 5, 4, 5, 6, 3, 7, 6]
    assert (led.inputs != segments[led.target]).mean() == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<e> ::= x[0] |\n nad(<e>, <e>)", "line 2: in nad(<e>, <e>), 'nad' is not in the"),
        ("<e> ::= __import__(x[0])", "It has: and, or, not, nand, nor, xor, if, whole numbers"),
        ("<e> ::= rainy", "Did you mean 'rain'"),
        ("<e> ::= x[<i>]\n<i> ::= GE_RANGE:3", "no x[2]: the inputs are x[0] to x[1]"),
        ("<e> ::= and(<e>) | 1", "and takes 2 arguments, not 1"),
        ("<e> ::= <e> and <e> | 1", "Write and(a, b) or (a and b)"),
        ("<e> ::= o1 = rain", "name the outputs o0, o1"),
        ("<e> ::= not(<o>)\n<o> ::= o0 = rain", "cannot be an operator's argument"),
        ("<e> ::= <d><d><d><d><d><d>\n<d> ::= GE_RANGE:10", "over 100,000 spellings"),
        ("<e> ::= " + "(" * 2000, "nest over 100"),
        ("<e> ::= rain | not(2)", "no expression can give the target's class 2"),
    ],
)
def test_mistakes_in_the_vocabulary(text, message):
    with pytest.raises(CgplexError, match=re.escape(message)):
        LogicProblem(Grammar.parse(text), Samples(np.eye(2), [0, 2], ("rain", "wind")))


@pytest.fixture
def table(tmp_path):
    def read(text, target="y", ignore=()):
        (tmp_path / "t.csv").write_text(text, "utf-8")
        return read_samples(tmp_path / "t.csv", target, ignore)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "wet,sky now,y\n1,grey,stay\n0,blue,go\n0,grey,go\n",
        "wet;sky now;Y\nTRUE;Grey;Stay\nFALSE;blue;GO\nfalse;Grey ;GO\n",
        ",wet,sky now,y\n0,1.000e+00,grey,stay\n1,0.0,blue,go\n2,0.0,grey,go\n",
        "y\twet\tsky now\nstay\tYes\tgrey\ngo\tno\tblue\ngo\tNo\tgrey\n",
    ],
)
def test_tables_become_the_same_samples(table, text):
    samples = table(text)
    assert samples.names == ("wet", "sky_now_blue", "sky_now_grey")
    assert samples.inputs.tolist() == [[1, 0, 1], [0, 1, 0], [0, 0, 1]]
    assert (samples.target.tolist(), samples.classes) == ([1, 0, 0], {"go": 0, "stay": 1})


def test_values_that_differ_only_in_case_stay_apart(table):
    samples = table("g,y\nAA,b\nAa,B\naa,b\n")
    assert samples.names == ("g_AA_1", "g_Aa_2", "g_aa_3")
    assert samples.inputs.tolist() == np.eye(3).tolist()
    assert (samples.target.tolist(), samples.classes) == ([1, 0, 1], {"B_1": 0, "b_2": 1})
    assert not errors_of("<e> ::= if(g_Aa_2, B_1, b_2)", samples).any()
    with pytest.raises(CgplexError, match="'g_aa' is not in the"):
        errors_of("<e> ::= g_aa", samples)


def test_columns_that_differ_only_in_case_share_no_name(table):
    assert table("A,a,y\n1,0,1\n0,1,0\n").names == ("A_1", "a_2")


def test_awkward_labels_get_different_usable_names(table):
    samples = table("or,7,pay,cafe\u0301,y\n1,0,<=5,0,-1\n0,1,6-9,1,1\n")
    assert samples.names == ("or_2", "_7", "pay_6_9", "pay_le_5", "café")
    assert samples.classes == {"_1": 0, "minus_1": 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,y\n1,1\n,0\n", "line 3: 'a' is empty"),
        ("a,y\n1,1\n2.5,0\n", "line 3: 'a' holds a measurement, 2.5"),
        ("a,y\n1,1\n0,1\n", "'y' is always 1"),
        ("a,y\n", "needs rows"),
        ("id,y\n" + "".join(f"p{i},{i % 2}\n" for i in range(20)), "`ignore='id'`"),
    ],
)
def test_mistakes_in_tables(table, text, message):
    with pytest.raises(CgplexError, match=re.escape(message)):
        table(text)


CELLS = st.sampled_from(
    ["0", "1", "2", "yes", "N", "if", "", "1.0", "é", "²", "-1", "a b", "_", "ß"]
)


@settings(max_examples=150)
@given(CELLS, CELLS, st.lists(st.tuples(CELLS, CELLS, CELLS), min_size=2, max_size=4))
def test_any_table_gives_a_problem_or_a_message(tmp_path, first, second, rows):
    path = tmp_path / "t.csv"
    path.write_text("\n".join(map(",".join, [(first, second, "y"), *rows])), "utf-8")
    try:
        problem = LogicProblem.from_table(path, "y")
    except CgplexError as error:
        assert str(error).startswith(str(path))
    else:
        assert len(problem.samples.target) == sum(map(any, rows))
