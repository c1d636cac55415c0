"""The layout of model.json, version 2. Nothing in the file is ever run as code."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from cgplex.labels import Task
from cgplex.operators.evidence import MAX_TERMS, MAX_UNITS

FORMAT = "cgplex-model"
VERSION = 2
MAX_STEPS = 20_000

Name = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,63}$")]
Grey = Annotated[int, Field(ge=0, le=255)]
Height = Annotated[int, Field(ge=-MAX_UNITS, le=MAX_UNITS)]
Value = Annotated[int, Field(ge=-(2**31), lt=2**31)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)


class InputEntry(Strict):
    name: Name
    source: str
    parameters: dict[str, int | list[float]] = {}


class ArrayEntry(Strict):
    dtype: str = Field(pattern=r"^(bool|u?int(8|16|32|64)|float(16|32|64))$")
    values: Any


class StepEntry(Strict):
    name: Name
    operator: str
    inputs: list[str]
    parameters: dict[str, Any] = {}
    state: dict[str, ArrayEntry] = {}
    scale: Literal[1, 2, 4, 8] = 1


class SumEntry(Strict):
    """The parameters of a sum."""

    curves: list[Annotated[list[tuple[Grey, Height]], Field(min_length=2)]] = Field(
        min_length=1, max_length=MAX_TERMS
    )
    bias: Height


class GraphEntry(Strict):
    inputs: list[InputEntry] = Field(min_length=1)
    steps: list[StepEntry] = Field(max_length=MAX_STEPS)
    endpoints: list[StepEntry] = Field(min_length=1, max_length=MAX_STEPS)


class RowEntry(Strict):
    nodes: int
    score: float
    pipeline: GraphEntry


class ClassEntry(Strict):
    value: Value
    name: str


class PreprocessingEntry(Strict):
    channels: int = Field(ge=1, le=512)
    accepts_grey: bool
    ranges: dict[str, list[tuple[float, float]]]
    backgrounds: dict[str, list[tuple[float, float]]] = {}
    blanks: list[tuple[float, float]] = []
    shrink: int = Field(ge=1, le=32)


class ModelEntry(Strict):
    format: Literal["cgplex-model"]
    version: Literal[2]
    task: Task
    classes: list[ClassEntry] = []
    values: list[Value] = []
    preprocessing: PreprocessingEntry
    pipeline: GraphEntry
    front: list[RowEntry] = []
    reading: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    training: dict[str, Any] = {}
