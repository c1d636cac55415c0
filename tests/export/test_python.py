"""An exported script gives what `predict` gives, without cgplex."""

import ast
import importlib
import linecache
import platform
import subprocess
import sys
import textwrap
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from report import builders
from report.builders import (
    BUILT_IN,
    COLOUR_INPUTS,
    ENDINGS,
    blobs,
    chain,
    random_pipeline,
    random_sums,
)

import cgplex
from cgplex.cli import main
from cgplex.dataset.options import ReadOptions
from cgplex.endpoints import ENDPOINTS
from cgplex.endpoints.declaration import StoredArray
from cgplex.model import Model
from cgplex.operators import OPERATORS
from cgplex.pipeline.file import Row
from cgplex.pipeline.graph import join
from cgplex.pipeline.planes import Input
from cgplex.pipeline.plugins import load_plugin
from cgplex.pipeline.scaling import Scaling
from cgplex.pipeline.wording import Wording

RNGS = st.integers(0, 2**32).map(np.random.default_rng)
SHAPES = st.sampled_from([(45, 62), (1, 1), (3, 40), (33, 7)])


def exported(model):
    namespace = {"__name__": __name__}
    exec(model.to_python(), namespace)
    return namespace


def variables(segment, image):
    """The result, and the local variables at the return."""
    seen = {}

    def watch(frame, event, _):
        if event == "return" and frame.f_code is segment.__code__:
            seen.update(frame.f_locals)

    before = sys.getprofile()
    sys.setprofile(watch)
    try:
        return segment(image), seen
    finally:
        sys.setprofile(before)


def assert_same(model, image):
    """At every node too, since a random pipeline's result is often blank."""
    found, seen = variables(exported(model)["segment"], image)
    expected, trace = model.predict(image), model.trace(image)
    assert found.dtype == expected.dtype
    assert np.array_equal(found, expected)
    for step in model.pipeline.steps:
        value = seen[step.name] if step.name in seen else seen[f"{step.name}_plane"]
        assert np.array_equal(value, trace[step.name])


def imports(script):
    nodes = list(ast.walk(ast.parse(script)))
    names = [a.name for n in nodes if isinstance(n, ast.Import) for a in n.names]
    names += [n.module for n in nodes if isinstance(n, ast.ImportFrom)]
    return {name.partition(".")[0] for name in names}


def assert_plain(script):
    """Only NumPy and OpenCV, no annotations, nothing unused, and nothing done on import."""
    assert imports(script) <= {"numpy", "cv2"}
    nodes = list(ast.walk(tree := ast.parse(script)))
    assert not any(getattr(n, "annotation", None) or getattr(n, "returns", None) for n in nodes)
    top = [node for node in tree.body[1:] if not isinstance(node, ast.Import)]
    assert {type(node) for node in top} <= {ast.FunctionDef, ast.Assign}
    defined = [getattr(node, "name", None) or node.targets[0].id for node in top]
    defined = [name for name in defined if name != "CLASSES"]
    used = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
    assert [name for name in defined if name not in used] == defined[:1] == ["segment"]


@pytest.mark.parametrize("operator", BUILT_IN, ids=lambda op: op.name)
@settings(max_examples=3)
@given(rng=RNGS, shape=SHAPES)
def test_every_operator(operator, rng, shape):
    model = Model(chain(rng, [operator], inputs=COLOUR_INPUTS, channels=3))
    assert_same(model, blobs(rng, (*shape, 3)))
    assert_plain(model.to_python())


@pytest.mark.parametrize("task", ["semantic", "instance"])
@pytest.mark.parametrize("ending", ENDINGS, ids=lambda op: op.name)
@settings(max_examples=4)
@given(rng=RNGS, shape=SHAPES, shrink=st.integers(1, 3))
def test_every_endpoint(ending, task, rng, shape, shrink):
    model = Model(chain(rng, [], ending, task, shrink=shrink))
    assert_same(model, blobs(rng, shape))
    assert_plain(model.to_python())


@settings(max_examples=25)
@given(
    rng=RNGS,
    task=st.sampled_from(["semantic", "instance", "multiclass"]),
    shrink=st.integers(1, 4),
    voters=st.sampled_from([1, 3]),
    nodes=st.integers(0, 5),
)
def test_every_task_alone_and_as_an_ensemble(rng, task, shrink, voters, nodes):
    options = {"inputs": COLOUR_INPUTS, "channels": 3, "shrink": shrink}

    def member():
        if task == "multiclass":
            return builders.multiclass(rng, {7: "a", 70_000: "b"}, nodes, **options)
        ending = builders.pick(rng, ENDINGS) if task == "instance" else None
        return random_pipeline(rng, nodes, ending=ending, task=task, **options)

    members = [member() for _ in range(voters)]
    pipeline = join(members, "vote") if voters > 1 else members[0]
    assert_same(Model(pipeline), blobs(rng, (41, 50, 3)))
    assert_plain(Model(pipeline).to_python())


@settings(max_examples=40)
@given(
    rng=RNGS,
    task=st.sampled_from(["semantic", "instance", "multiclass"]),
    shape=SHAPES,
    shrink=st.integers(1, 3),
    voters=st.sampled_from([1, 1, 2]),
)
def test_sums_at_any_scales(rng, task, shape, shrink, voters):
    members = [random_sums(rng, task, shrink=shrink) for _ in range(voters)]
    model = Model(join(members, "vote") if voters > 1 else members[0])
    assert_same(model, blobs(rng, (*shape, 3)))
    assert_plain(model.to_python())


def test_curves_are_constants_and_sentences_are_comments():
    pipeline = random_sums(np.random.default_rng(0), layers=(5, 3))
    script, namespace = Model(pipeline).to_python(), exported(Model(pipeline))
    sums = [step for step in pipeline.steps if step.is_sum]
    assert len(sums) == 2
    for step in sums:
        curves = step.parameters["curves"]
        assert namespace[f"{step.name.upper()}_CURVES"] == curves
        assert all(f"\n    {each},  # " in script for each in curves)
        assert all(f",  # {each}\n" in script for each in Wording(pipeline).sentences(step))


@settings(max_examples=120)
@given(
    rng=RNGS,
    dtype=st.sampled_from(["uint8", "uint16", ">u2", "float32", "bool"]),
    layout=st.sampled_from(["plane", "grey", "rgb", "rgba", "grey_rgba", "first", "five"]),
    picked=st.sampled_from([(), (1,), (2, 0, 1)]),
    colour=st.booleans(),
)
def test_arrays_are_read_alike_or_refused_alike(rng, dtype, layout, picked, colour):
    planes = blobs(rng, (20, 24, 5))
    planes[..., 3] = 255
    order = {"plane": 0, "grey": [0, 0, 0], "rgba": [0, 1, 2, 3], "grey_rgba": [0, 0, 0, 3]}
    image = planes[..., (order | {"five": [0, 1, 2, 3, 4]}).get(layout, [0, 1, 2])]
    image = np.moveaxis(image, 2, 0) if layout == "first" else image
    factor = {"uint16": 257, ">u2": 257, "float32": 1 / 255, "bool": 1 / 255}.get(dtype, 1)
    image = np.rint(image * float(factor)) if dtype == "bool" else image * float(factor)
    channels = len(picked) or (3 if colour else 1)
    ranges = {"uint8": ((10, 200),) * channels, "uint16": ((3000, 60000),) * channels}
    scaling = Scaling(channels, ranges | {"float32": ((0.1, 0.9),) * channels}, channels == 3)
    model = Model(replace(chain(rng, []), scaling=scaling, reading=ReadOptions(channels=picked)))
    try:
        model.predict(image := image.astype(dtype))
    except cgplex.CgplexError:
        with pytest.raises((ValueError, IndexError)):
            exported(model)["segment"](image)
    else:
        assert_same(model, image)


def test_names_may_be_those_of_functions_and_keywords():
    rng = np.random.default_rng(0)
    operator = next(op for op in BUILT_IN if len(op.inputs) == 1)
    names = ["image", "lambda", operator.name, "cv2", "max", "segment", "RANGES", "threshold"]
    steps = [builders.step(rng, n, operator, [s]) for s, n in pairwise(["grey", *names])]
    inputs, last = (Input("grey", "grey", {}),), builders.threshold(names[-1])
    blank = chain(rng, [], channels=3)
    model = Model(replace(blank, inputs=inputs, steps=tuple(steps), endpoints=(last,)))
    image = blobs(rng, (30, 30, 3))
    found, seen = variables(exported(model)["segment"], image)
    assert np.array_equal(found, model.predict(image))
    assert np.array_equal(seen["threshold_plane"], model.trace(image)["threshold"])


@settings(max_examples=15)
@given(name=st.text() | st.sampled_from(['"""\nraise SystemExit', "a'\\", "\\N{x}\r\0"]))
def test_class_names_stay_text(name):
    model = Model(builders.multiclass(np.random.default_rng(0), {1: name, 2: "other"}, nodes=0))
    assert exported(model)["CLASSES"] == {0: "background", 1: name, 2: "other"}
    model = Model(random_sums(np.random.default_rng(0), "multiclass", (1,), classes=(name, "b")))
    assert_plain(model.to_python())


def test_the_script_holds_a_line_for_each_node_and_nothing_unused():
    model = Model(random_pipeline(np.random.default_rng(1), 12))
    tree = ast.parse(model.to_python())
    defined = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    assert_plain(model.to_python())
    assert "enlarge" not in defined
    lines = [ast.unparse(line) for line in defined["segment"].body]
    assert all(str(step) in lines for step in model.pipeline.steps)


def test_the_operators_come_first_in_order_of_use():
    names = ["opening", "local_contrast", "erode", "opening"]
    model = Model(chain(np.random.default_rng(0), [OPERATORS[name] for name in names]))
    tree = ast.parse(model.to_python())
    defined = [node.name for node in tree.body if isinstance(node, ast.FunctionDef)]
    assert defined[:5] == ["segment", "opening", "local_contrast", "erode", "threshold"]


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="about glibc's allocator")
@pytest.mark.parametrize("nodes", [6, 40])
def test_a_script_reuses_the_memory_of_its_planes(tmp_path, nodes):
    model = Model(chain(np.random.default_rng(0), [OPERATORS["gaussian"]] * nodes))
    (tmp_path / "pipeline.py").write_text(model.to_python(), encoding="utf-8")
    program = """if True:
        import cv2, numpy, resource, pipeline
        cv2.setNumThreads(1)
        image = numpy.ones((1000, 1000), "uint8")
        for _ in range(3):
            before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
            pipeline.segment(image)
        print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
    """
    faults = int(subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path))
    assert faults < 1000**2 / 4096  # Fewer than the pages of one plane.


def test_the_command_writes_a_script_that_runs_without_cgplex(tmp_path):
    rng = np.random.default_rng(2)
    small, large = chain(rng, []), random_pipeline(rng, 3)
    Model(large, (Row(0.5, small), Row(0.6, large))).save(tmp_path / "model.json")
    np.save(tmp_path / "image.npy", image := blobs(rng, (40, 40)))
    words = ["export", str(tmp_path / "model.json"), "--nodes", "2"]
    assert CliRunner().invoke(main, [*words, "-o", str(tmp_path / "pipeline.py")]).exit_code == 0
    assert CliRunner().invoke(main, words).stdout == (tmp_path / "pipeline.py").read_text()
    program = (
        "import sys; sys.modules['cgplex'] = None; import numpy, pipeline; "
        "numpy.save('mask.npy', pipeline.segment(numpy.load('image.npy')))"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert np.array_equal(np.load(tmp_path / "mask.npy"), (image > 127) * 255)


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """Load source as a plug-in or as a module, and make a model that ends in its `own`."""
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "lab_tools.py").write_text(
        "OFFSET = 9\n\ndef threshold(image):\n    return image // 2 + OFFSET\n"
    )

    def load(source, as_module=False):
        head = "import cv2\nimport numpy as np\nimport cgplex\n"
        (tmp_path / "lab_plugin.py").write_text(head + textwrap.dedent(source), encoding="utf-8")
        importlib.invalidate_caches()
        if as_module:
            importlib.import_module("lab_plugin")
        else:
            load_plugin(tmp_path / "lab_plugin.py")
        operators = [OPERATORS["own"]] if "own" in OPERATORS else []
        return Model(chain(np.random.default_rng(0), operators, ENDPOINTS.get("own")))

    yield load
    for name in ("lab_plugin", "lab_tools"):
        sys.modules.pop(name, None)


OWN = {
    "imports": """
        import math, os.path
        import numpy
        import scipy.ndimage
        from cv2 import blur as box, BORDER_REFLECT
        from numpy import minimum
        from skimage import util as tools
        from skimage.util import invert
        from cgplex.operators.registry import Plane

        @cgplex.operator(
            size=cgplex.Range(2, 5),
        )
        def own(image: Plane, size: int) -> Plane:
            import itertools
            wide: Plane = scipy.ndimage.maximum_filter(image, math.ceil(size + len(os.path.sep)))
            soft = box(tools.invert(invert(wide)), (3, 3), borderType=BORDER_REFLECT)
            return minimum(soft, numpy.uint8(next(itertools.count(200))))
    """,
    "constants": """
        TABLE = np.zeros(256, np.uint8)
        for i in range(256):
            TABLE[i] = (i * 7) % 256
        RANGES, LIMITS = 3, {"top": np.float32(200.5), "none": (float("inf"),)}
        CLAHE = cv2.createCLAHE(RANGES)
        flip = lambda plane: 255 - plane

        @cgplex.operator
        def own(image, top=LIMITS["top"]):
            return np.minimum(flip(CLAHE.apply(TABLE[image])), int(top) + RANGES + len(LIMITS))
    """,
    "clashes": """
        import lab_tools
        from cgplex.endpoints import threshold as endpoints
        from cgplex.endpoints.threshold import threshold as cut
        OFFSET = 30

        def max(plane): return plane // 3
        def channel(plane):
            return max(plane) + OFFSET

        @cgplex.operator
        def own(image):
            both = cut(image, 90, True) & endpoints.threshold(image, 200, False)
            return lab_tools.threshold(channel(image)) ^ both
    """,
    "closures": """
        import functools

        def inverted(function):
            @functools.wraps(function)
            def wrapper(*planes, **parameters):
                return ~function(*planes, **parameters)
            return wrapper

        @functools.lru_cache
        def halve(times):
            return 1 if times == 0 else 2 * halve(times - 1)

        def make(shift):
            @cgplex.operator(way=cgplex.Choice("it's", 'a "b"'))
            @inverted
            def own(image, way):
                return image // halve(shift) + len(way)
        make(1)
    """,
    "classes": """
        from dataclasses import dataclass

        @dataclass(frozen=True)
        class Gain:
            factor: float

            def of(self, plane):
                return cv2.convertScaleAbs(plane, alpha=self.factor)

        GAIN = Gain(0.7)

        @cgplex.operator
        def own(image):
            return GAIN.of(image)
    """,
    "defaults": """
        def darker(plane):
            return plane // 2

        @cgplex.operator
        def own(image, change=darker):
            return change(image)
    """,
    "loops": """
        def make():
            for shift in (1, 2):
                @cgplex.operator
                def own(image, shift=shift, *, more=shift + 1):
                    return (image >> shift) + more
        make()
    """,
    "compiled": """
        import numba

        def compiled(function):
            return numba.vectorize(["uint8(uint8)"])(function)

        @compiled
        def halved(value):
            return value // 2

        @cgplex.operator
        def own(image): return halved(image)
    """,
    "endpoint": """
        @cgplex.endpoint(level=cgplex.Level(100, 150))
        def own(plane, level):
            größe = 4  # A comment survives.
            return cv2.connectedComponents((plane > level).view(np.uint8), connectivity=größe)[1]
    """,
}


@pytest.mark.parametrize("as_module", [False, True])
@pytest.mark.parametrize("kind", OWN)
def test_a_users_own_operators(plugin, kind, as_module):
    model = plugin(OWN[kind], as_module)
    assert_same(model, blobs(np.random.default_rng(3), (40, 52)))
    assert not imports(model.to_python()) & {"cgplex", "lab_tools", "lab_plugin"}
    assert ("# A comment survives." in model.to_python()) == (kind == "endpoint")


def test_a_users_endpoint_takes_its_fitted_arrays_along(plugin, tmp_path):
    model = plugin("""
        def foreground_share(planes, labels):
            greys, inside = planes[0][0].ravel(), labels[0].ravel() > 0
            seen = np.bincount(greys, minlength=256) + 1
            return (np.bincount(greys[inside], minlength=256) / seen).astype(np.float32)

        @cgplex.endpoint(
            share=cgplex.Fitted(foreground_share),
            least=cgplex.Fitted(lambda planes, labels: np.mean(labels[0] > 0)),
            gives_objects=False,
        )
        def own(plane, share, least):
            return (share[plane] > least).view(np.uint8)
    """)
    seen, unseen = blobs(np.random.default_rng(0), (60, 140)).reshape(2, 30, 140)
    (last,) = model.pipeline.endpoints
    fitted = last.operator.fit([[seen]], [(seen // 40 == 3).astype(np.int32)], {})
    last = replace(last, state={key: StoredArray.of(array) for key, array in fitted.items()})
    Model(replace(model.pipeline, endpoints=(last,))).save(tmp_path / "model.json")
    model = cgplex.load(tmp_path / "model.json")

    assert 0.1 < (model.predict(unseen) > 0).mean() < 0.9
    assert_same(model, unseen)
    assert_plain(script := model.to_python())
    assert exported(model)["RESULT_SHARE"].tobytes() == fitted["share"].tobytes()
    assert "result = own(grey, share=RESULT_SHARE, least=RESULT_LEAST)" in script
    assert max(map(len, script.splitlines())) <= 100


UNFIT = {
    "it uses __file__": """
        @cgplex.operator
        def own(image):
            return image // len(__file__[:2])
    """,
    "source of 'own' cannot be found": """
        exec("def own(image): return ~image")
        cgplex.operator(own)
    """,
    "Move that to the top": """
        @cgplex.operator
        def own(image):
            from lab_tools import threshold
            return threshold(image)
    """,
    "sets the global 'CALLS'": """
        CALLS = 0
        @cgplex.operator
        def own(image):
            global CALLS
            CALLS += 1
            return ~image
    """,
    "'CLAHE', a CLAHE that cannot be written": """
        CLAHE, _ = cv2.createCLAHE(), 0
        @cgplex.operator
        def own(image):
            return CLAHE.apply(image)
    """,
    "raised RecursionError": """
        LOOP = []
        LOOP.append(LOOP)
        @cgplex.operator
        def own(image):
            return image // len(LOOP)
    """,
    "gives another result": """
        CLAHE = cv2.createCLAHE()
        CLAHE.setClipLimit(0.5)
        @cgplex.operator
        def own(image):
            return CLAHE.apply(image)
    """,
}


@pytest.mark.parametrize("message", UNFIT)
def test_what_cannot_be_exported_is_named(plugin, message):
    model = plugin(UNFIT[message])
    with pytest.raises(cgplex.CgplexError, match=f"'own' cannot be exported: .*{message}"):
        model.to_python()


def test_a_plugin_edited_and_loaded_again_exports_as_it_is_now(plugin):
    source = "@cgplex.operator\ndef own(image):\n    return image // {}\n"
    plugin(source.format(2)).to_python()
    assert "image // 100" in plugin(source.format(100)).to_python()


def test_an_operator_from_a_notebooks_cells(monkeypatch):
    """A notebook keeps each cell's text in linecache, under a name that is no file."""
    cells = [
        "import cgplex\nSHIFT = 2\ndef darker(plane):\n    return plane >> SHIFT\n",
        "@cgplex.operator\ndef own(image):\n    return ~darker(image)\n",
    ]
    namespace = {"__name__": "__main__"}
    for number, cell in enumerate(cells):
        name = f"/no/such/cell{number}.py"
        monkeypatch.setitem(linecache.cache, name, (len(cell), None, cell.splitlines(True), name))
        exec(compile(cell, name, "exec"), namespace)
    rng = np.random.default_rng(0)
    assert_same(Model(chain(rng, [OPERATORS["own"]])), blobs(rng, (20, 20)))


def test_losing_cgplexs_own_source_is_one_message(monkeypatch):
    """As when it is upgraded during a long run, whose report must still be written."""
    monkeypatch.setattr(linecache, "getlines", lambda *_: [])
    with pytest.raises(cgplex.CgplexError, match="own source is missing"):
        Model(chain(np.random.default_rng(0), [])).to_python()
