"""A pipeline as text: a line for each step, with its meaning in comments."""

from collections.abc import Iterator

from cgplex.pipeline.graph import Pipeline, Step
from cgplex.pipeline.losses import Losses, spell_loss
from cgplex.pipeline.wording import Wording


def listing(pipeline: Pipeline, losses: Losses | None = None) -> str:
    wording = Wording(pipeline)
    steps = (*pipeline.steps, *pipeline.endpoints)
    lines = pipeline.lines({step.name: list(_lines(step, wording, losses)) for step in steps})
    if losses:
        lines.append(f"# (0.123): the {losses.metric_name} that is lost without a term,")
        lines.append(f"# {losses.describe()}")
    return "\n".join(lines)


def _lines(step: Step, wording: Wording, losses: Losses | None) -> Iterator[str]:
    phrase = wording.phrase(step)
    yield f"{step}{':' if step.scale > 1 else '  #'} {phrase}" if phrase else str(step)
    if step.is_sum:
        width = max(map(len, step.inputs))
        for index, sentence in enumerate(wording.sentences(step)):
            loss = f"({spell_loss(losses.terms[step.name][index])}) " if losses else ""
            yield f"#   {step.inputs[index]:{width}}  {loss}{sentence}"
