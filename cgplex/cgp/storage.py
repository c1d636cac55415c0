"""The state of the runs as plain JSON values, for a checkpoint. Nodes go into one table."""

from dataclasses import fields, is_dataclass
from typing import Any

from cgplex.cgp.graph import Graph, InputNode, OperatorNode, SumNode
from cgplex.cgp.problem import Problem
from cgplex.cgp.runs import State
from cgplex.cgp.scoring import Scored
from cgplex.cgp.state import Budget, Milestone, Round, Search
from cgplex.operators import Operator

_NODES = InputNode, OperatorNode, SumNode
_RECORDS = {
    kind.__name__: kind
    for kind in (*_NODES, Graph, Scored, Round, Search, State, Budget, Milestone)
}


def to_json(state: State) -> dict[str, Any]:
    """Every container becomes a list that begins with its kind."""
    addresses: dict[Any, int] = {}
    table: list[Any] = []

    def record(value: Any) -> list[Any]:
        parts = [getattr(value, f.name) for f in fields(value)] if is_dataclass(value) else value
        return [type(value).__name__, *map(plain, parts)]

    def plain(value: Any) -> Any:
        if isinstance(value, _NODES):
            if value not in addresses:
                row = record(value)
                addresses[value] = len(table)
                table.append(row)
            return ["node", addresses[value]]
        if isinstance(value, Operator):
            return ["operator", value.name]
        if isinstance(value, dict):
            return ["dict", *map(plain, value.items())]
        return record(value) if is_dataclass(value) or isinstance(value, list | tuple) else value

    return {"state": plain(state), "nodes": table}


def from_json(stored: dict[str, Any], problem: Problem) -> State:
    operators, nodes = {op.name: op for op in problem.functions}, list[Any]()
    makers: dict[str, Any] = {
        "node": nodes.__getitem__,
        "operator": operators.__getitem__,
        "dict": lambda *items: dict(items),
        "list": lambda *items: list(items),
        "tuple": lambda *items: items,
        **_RECORDS,
    }

    def made(value: Any) -> Any:
        return makers[value[0]](*map(made, value[1:])) if isinstance(value, list) else value

    for row in stored["nodes"]:
        nodes.append(made(row))
    state: State = made(stored["state"])
    return state
