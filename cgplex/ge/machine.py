"""The stack machine that scores derivations on all cases at once, a bit to a case."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from cgplex.ge.gates import ANSWER, ROLES, TEXT
from cgplex.ge.mapping import BURST, Ragged
from cgplex.selection.stream import kernel

BLOCK_WORDS = 8  # rows are padded to whole blocks
_ROLES = len(ROLES)


class Program(NamedTuple):
    """A compiled grammar. A *form* is a production in a role, numbered `3 * production + role`.

    A form's `base` and `strides` give the number of a text or of a *variant*. A variant replaces
    `arity` rows of the stack with one, by running its stretch of `code`.
    """

    hole_start: np.ndarray
    hole_roles: np.ndarray
    base: np.ndarray
    stride_start: np.ndarray
    strides: np.ndarray
    arity: np.ndarray
    code_start: np.ndarray
    code: np.ndarray


@kernel
def wrong_cases(
    program: Program, fixed: np.ndarray, derivations: Ragged, members: np.ndarray, stack_rows: int
) -> np.ndarray:
    """For each of the `members`, a packed row that marks the cases it gets wrong."""
    steps, start = derivations
    words = fixed.shape[1]
    memory = _aligned(fixed.size + stack_rows * words)
    for at, word in enumerate(fixed.ravel()):
        memory[at] = word
    longest = max([start[member + 1] - start[member] for member in members])
    forms, scratch = np.empty(longest, np.uint64), np.empty(longest + BURST, np.uint64)
    wrong = np.empty((len(members), words), np.uint64)
    for i, member in enumerate(members):
        derivation = steps[start[member] : start[member + 1]]
        _assign_roles(program, derivation, forms, scratch)
        _execute(program, forms[: len(derivation)], memory, len(fixed), words, scratch)
        for word in range(words):
            wrong[i, word] = ~memory[np.uint64(fixed.size + word)]
    return wrong


@kernel
def _assign_roles(
    program: Program, derivation: np.ndarray, forms: np.ndarray, roles: np.ndarray
) -> None:
    """From the root down, since an expression's role depends on where it stands."""
    u = np.uint64
    hole_start, hole_roles = program.hole_start, program.hole_roles
    roles[0], top = ANSWER, 1
    for i in range(len(derivation)):
        top -= 1
        production, role = u(derivation[i]), roles[u(top)]
        forms[i] = u(_ROLES) * production + role
        begin = hole_start[production]
        arity = hole_start[production + u(1)] - begin
        for j in range(BURST):
            roles[u(top + j)] = hole_roles[role, u(begin + j)]
        for j in range(BURST, arity):
            roles[u(top + j)] = hole_roles[role, u(begin + j)]
        top += arity


@kernel
def _execute(
    program: Program, forms: np.ndarray, memory: np.ndarray, top: int, words: int, texts: np.ndarray
) -> None:
    """From the leaves up. The result is left in row `top`."""
    u = np.uint64
    _, _, base, stride_start, strides, arity, code_start, code = program
    pending_texts = 0
    for i in range(len(forms) - 1, -1, -1):
        form = forms[u(i)]
        number = base[form]
        for at in range(stride_start[form], stride_start[form + u(1)]):
            pending_texts -= 1
            number += strides[at] * np.int64(texts[pending_texts])
        if form % u(_ROLES) == TEXT:
            texts[pending_texts] = number
            pending_texts += 1
            continue
        for at in range(code_start[u(number)], code_start[u(number + 1)]):
            result, a = _row(code[u(at), 0], top) * words, _row(code[u(at), 1], top) * words
            b, c = _row(code[u(at), 2], top) * words, _row(code[u(at), 3], top) * words
            word = 0
            while word < words:
                _choose_block(memory, result + word, a + word, b + word, c + word)  # type: ignore[call-arg]
                word += BLOCK_WORDS
        top += 1 - arity[u(number)]


@kernel
def _row(operand: int, top: int) -> int:
    return (operand >> 1) + (top & -(operand & 1))


@kernel
def _aligned(words: int) -> np.ndarray:
    memory = np.empty(words + BLOCK_WORDS, np.uint64)
    return memory[-np.int64(memory.ctypes.data) // 8 % BLOCK_WORDS :]


@intrinsic
def _choose_block(context: Any, memory: Any, result: Any, a: Any, b: Any, c: Any) -> Any:
    """`result = a ? b : c` on one block of bits, as vector instructions.

    A plain loop is not vectorised, since the result overwrites one of its own operands.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(memory)(context, builder, arguments[0]).data
        block = ir.VectorType(ir.IntType(64), BLOCK_WORDS).as_pointer()
        target, *sources = (builder.bitcast(builder.gep(data, [i]), block) for i in arguments[1:])
        mask, then, otherwise = (builder.load(source, align=8) for source in sources)
        chosen = builder.xor(otherwise, builder.and_(mask, builder.xor(then, otherwise)))
        builder.store(chosen, target, align=8)

    return types.void(memory, result, a, b, c), generate
