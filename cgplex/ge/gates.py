"""Turning one production's tree into instructions of a single kind: `a ? b : c` on rows of bits.

A sub-expression is wanted in one of two roles. As a TRUTH, its row says where it is not zero.
As an ANSWER, its row says where it equals the target. So class numbers never need to be stored.
"""

from dataclasses import dataclass, field

from cgplex.errors import CgplexError
from cgplex.ge.expressions import Call, Constant, Hole, Input, Outputs, Tree

TRUTH, ANSWER, TEXT = ROLES = range(3)


def _fixed(row: int) -> int:
    return 2 * row


def _stacked(offset: int) -> int:
    """An operand that counts from the top of the stack. Holes lie below it, the first uppermost."""
    return 2 * offset + 1


_FALSE, _TRUE = _fixed(0), _fixed(1)


@dataclass
class FixedRows:
    """False, true, the inputs, then one row for each set of classes that a target is tested for."""

    inputs: int
    class_sets: dict[frozenset[int], int] = field(default_factory=dict)

    def target_in(self, *classes: int) -> int:
        index = self.class_sets.setdefault(frozenset(classes), len(self.class_sets))
        return _fixed(2 + self.inputs + index)


class Gates:
    """One production's instructions `[result, a, b, c]`, and the roles of its holes in order."""

    def __init__(self, tree: Tree, role: int, rows: FixedRows) -> None:
        self.instructions: list[list[int]] = []
        self._rows, self._role_of = rows, dict[int, int]()
        result = self._answer(tree) if role == ANSWER else self._truth(tree)
        if not self.instructions:
            self._choose(_TRUE, result, result)
        self.hole_roles = [self._role_of[index] for index in sorted(self._role_of)]
        self.instructions[-1][0] = _stacked(-len(self.hole_roles))

    def _choose(self, condition: int, then: int, otherwise: int) -> int:
        result = _stacked(len(self.instructions))
        self.instructions.append([result, condition, then, otherwise])
        return result

    def _hole(self, index: int, role: int) -> int:
        self._role_of[index] = role
        return _stacked(-1 - index)

    def _truth(self, tree: Tree) -> int:
        match tree:
            case Hole(index):
                return self._hole(index, TRUTH)
            case Input(index):
                return _fixed(2 + index)
            case Constant(value):
                return _TRUE if value else _FALSE
            case Call(name, arguments):
                return self._gate(name, *map(self._truth, arguments))
        raise CgplexError("outputs such as 'o0 = ...' cannot be an operator's argument.")

    def _gate(self, name: str, a: int, b: int = _FALSE, c: int = _FALSE) -> int:
        not_b = self._gate("not", b) if name in ("nand", "nor", "xor") else _FALSE
        then, otherwise = {
            "and": (b, _FALSE),
            "or": (_TRUE, b),
            "not": (_FALSE, _TRUE),
            "nand": (not_b, _TRUE),
            "nor": (_FALSE, not_b),
            "xor": (not_b, b),
            "if": (b, c),
        }[name]
        return self._choose(a, then, otherwise)

    def _answer(self, tree: Tree) -> int:
        target_in = self._rows.target_in
        match tree:
            case Hole(index):
                return self._hole(index, ANSWER)
            case Constant(value):
                return target_in(value)
            case Call("if", (condition, then, other)):
                return self._choose(self._truth(condition), self._answer(then), self._answer(other))
            case Outputs(bits):
                return self._all_bits_right(bits)
        return self._choose(self._truth(tree), target_in(1), target_in(0))

    def _all_bits_right(self, bits: tuple[Tree, ...]) -> int:
        classes, right = range(2 ** len(bits)), _TRUE
        for position, bit in enumerate(bits):
            ones = self._rows.target_in(*(c for c in classes if c >> position & 1))
            zeros = self._rows.target_in(*(c for c in classes if not c >> position & 1))
            right = self._gate("and", right, self._choose(self._truth(bit), ones, zeros))
        return right
