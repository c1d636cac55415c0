"""Between graphs, which the search changes, and pipelines, which people read and run."""

from dataclasses import replace

from cgplex.cgp.graph import Graph, InputNode, Node, OperatorNode, SumNode
from cgplex.cgp.scoring import fitted_state, is_ordered
from cgplex.cgp.tuning import first_tuning, with_levels
from cgplex.cgp.workspace import Workspace
from cgplex.endpoints import serving
from cgplex.endpoints.declaration import StoredArray
from cgplex.errors import CgplexError
from cgplex.pipeline.graph import Pipeline, Step


def to_pipeline(graph: Graph, space: Workspace) -> Pipeline:
    problem, template = space.problem, space.problem.template
    names: dict[Node, str] = {InputNode(i): plane.name for i, plane in enumerate(template.inputs)}
    steps = []
    for number, node in enumerate(graph.nodes, 1):
        names[node], inputs = f"n{number}", tuple(names[each] for each in node.inputs)
        steps.append(Step(names[node], node.operator, inputs, node.arguments, scale=node.scale))
    outputs, endpoint = tuple(names[node] for node in graph.outputs), problem.endpoint.endpoint
    if problem.has_classes:
        endpoints = _classes(graph, outputs)
    else:
        state = {}
        if endpoint.fitted:
            planes = [space.screen(node) + space.rest(node) for node in graph.outputs]
            arrays = fitted_state(graph.tuning, planes, problem.cases, problem)
            state = {key: StoredArray.of(array) for key, array in arrays.items()}
        parameters = dict(zip(endpoint.parameters, graph.tuning, strict=True))
        endpoints = [Step("result", endpoint, outputs, parameters, state)]
    read = {name for step in (*steps, *endpoints) for name in step.inputs}
    used = tuple(plane for plane in template.inputs if plane.name in read)
    return replace(template, inputs=used, steps=tuple(steps), endpoints=tuple(endpoints))


def _classes(graph: Graph, outputs: tuple[str, ...]) -> list[Step]:
    ordered, parts = is_ordered(graph), []
    each = serving("cut" if ordered else "margin", "multiclass")
    for number, name in enumerate(outputs):
        parameters = dict(zip(each.parameters, graph.tuning[2 * number :], strict=False))
        parts.append(Step(f"part{number + 1}", each, (name,), parameters))
    joined = serving("ordered classes" if ordered else "classes", "multiclass")
    return [*parts, Step("result", joined, tuple(part.name for part in parts), {})]


def to_graph(pipeline: Pipeline, space: Workspace) -> Graph:
    """A saved pipeline as a parent. One that ends in a bare cut can take another endpoint."""
    problem, function = space.problem, space.problem.endpoint
    if pipeline.nodes > problem.max_nodes:
        raise CgplexError(f"`start`: the model has {pipeline.nodes} nodes. Raise `max_nodes`.")
    last = pipeline.endpoints[-1]
    by_name = {step.name: step for step in pipeline.endpoints}
    ends = [by_name[name] for name in last.inputs] if last.joins_classes else [last]
    outputs = [name for end in ends for name in end.inputs]
    is_same = problem.has_classes or last.operator == function.operator
    if not (is_same or last.role == "cut"):
        raise CgplexError(
            f"`start`: the model ends in {last.operator.name}, which cannot be continued here. "
            "Leave out `endpoint`."
        )

    # A sum is evidence for the output that descends from it through first inputs.
    steps, targets = {step.name: step for step in pipeline.steps}, dict[str, int]()
    for name, target in zip(outputs, problem.output_targets, strict=False):
        while name in steps and name not in targets:
            targets[name], name = target, steps[name].inputs[0]
    nodes: dict[str, Node] = {p.name: InputNode(i) for i, p in enumerate(problem.template.inputs)}
    for name, step in steps.items():
        inputs, given = tuple(nodes[each] for each in step.inputs), step.parameters
        if step.is_sum:
            nodes[name] = SumNode(inputs, given["curves"], given["bias"], targets.get(name, 0))
        else:
            values = tuple(given[key] for key in step.operator.parameters)
            nodes[name] = OperatorNode(step.operator, inputs, values, step.scale)
    if not is_same:
        return with_levels(
            [nodes[outputs[0]]] * len(problem.output_targets), first_tuning(problem), space
        )
    tuning = (
        function.nearest(position, end.parameters.get(key, True))
        for end in ends
        for position, key in enumerate(function.operator.parameters)
    )
    return Graph(tuple(nodes[name] for name in outputs), tuple(tuning))
