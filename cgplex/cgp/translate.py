"""Between genomes, which the search changes, and pipelines, which people read and run."""

from dataclasses import replace
from typing import Any

from cgplex.cgp.editing import GenomeEditor
from cgplex.cgp.genome import Genome, Space, decode
from cgplex.cgp.objectives import threshold_at
from cgplex.endpoints import serving
from cgplex.errors import CgplexError
from cgplex.pipeline.graph import Pipeline, Step


def to_pipeline(genome: Genome, solved: int, space: Space, template: Pipeline) -> Pipeline:
    """The active graph. `solved` gives the threshold where the space has no endpoint."""
    graph = decode(genome, space)
    names = {key: plane.name for key, plane in enumerate(template.inputs)}
    steps = []
    for number, (key, (call, inputs)) in enumerate(graph.nodes.items(), 1):
        names[key] = f"n{number}"
        steps.append(
            Step(names[key], call.operator, tuple(names[i] for i in inputs), call.parameters)
        )
    if graph.endpoint:
        operator, parameters = graph.endpoint.operator, dict(graph.endpoint.parameters)
    else:
        operator = serving("cut", "semantic")
        parameters = dict(zip(operator.parameters, threshold_at(solved), strict=True))
    last = Step("result", operator, tuple(names[key] for key in graph.outputs), parameters)
    used = set(graph.active.values())
    inputs_used = tuple(plane for key, plane in enumerate(template.inputs) if key in used)
    return replace(template, inputs=inputs_used, steps=tuple(steps), endpoints=(last,))


def to_genome(
    pipeline: Pipeline, target: int, template: Pipeline, space: Space, filler: Genome
) -> Genome:
    """A genome for one target of a saved pipeline, with inactive nodes from `filler`."""
    editor = GenomeEditor(filler, space)
    addresses = {plane.name: address for address, plane in enumerate(template.inputs)}
    operators = [function.operator for function in space.functions]
    for step in pipeline.steps:
        index = operators.index(step.operator)
        values = step.parameters.values()
        genes = [space.functions[index].gene(i, value) for i, value in enumerate(values)]
        first, second = addresses[step.inputs[0]], addresses[step.inputs[-1]]
        addresses[step.name] = editor.add(index, first, second, genes)

    last = pipeline.endpoints[-1]
    if last.role == "classes":
        last = next(step for step in pipeline.endpoints if step.name == last.inputs[target])
    if space.endpoint and last.operator == space.endpoint.operator:
        editor.tuning = [space.endpoint.gene(i, v) for i, v in enumerate(last.parameters.values())]
    elif space.endpoint or last.role != "cut":
        raise CgplexError(
            f"`start`: the model ends in {last.operator.name}, which cannot be continued here. "
            "Leave out `endpoint`."
        )
    editor.outputs = [addresses[name] for name in last.inputs]
    if (genome := editor.finish()) is None:
        raise CgplexError(f"`start`: the model has {pipeline.nodes} nodes. Raise `max_nodes`.")
    return genome


def describe(genome: Genome, space: Space, template: Pipeline) -> dict[str, Any]:
    """The whole genome, inactive nodes too, with names and real parameters beside the genes."""
    graph = decode(genome, space)
    names = [plane.name for plane in template.inputs] + [f"g{i}" for i in range(len(genome.nodes))]
    nodes = []
    for address, genes in enumerate(genome.nodes, space.n_inputs):
        call = space.functions[genes[0]].call(genes[3:])
        nodes.append(
            {
                "name": names[address],
                "operator": call.operator.name,
                "inputs": [names[source] for source in genes[1 : 1 + len(call.operator.inputs)]],
                "parameters": dict(call.parameters),
                "active": address in graph.active,
                "genes": genes,
            }
        )
    return {
        "inputs": names[: space.n_inputs],
        "nodes": nodes,
        "outputs": [names[address] for address in genome.outputs],
        "endpoint": (
            graph.endpoint.operator if graph.endpoint else serving("cut", "semantic")
        ).name,
    }
