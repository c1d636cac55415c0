"""Predict, correct a mask, and train again on the results folder."""

import shutil
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

import cgplex
from cgplex import CgplexError
from cgplex.dataset.options import ReadOptions
from cgplex.options import as_flags


@pytest.fixture
def paths(kit, tmp_path, out):
    """Images whose results are in `out`, as a, a-2 and b_seg."""
    names = ["x/a.png", "y/a.png", "y/b_seg.png"]
    paths = [kit.save(tmp_path / "in" / name, seed) for seed, name in enumerate(names)]
    kit.ensemble().predict_files(paths, out, roi=True, geojson=True)
    return paths


def check(kit, folder, names=("a", "a-2", "b_seg"), **options):
    dataset = cgplex.inspect(folder, **options).dataset
    assert [sample.name for sample in dataset.samples] == list(names)
    for seed, sample in enumerate(dataset.samples):
        image, labels = sample.load()
        assert_array_equal(image[..., 0], kit.image(seed))
        assert_array_equal(labels > 0, kit.image(seed) > 128)
    return " ".join(dataset.notes)


def everything(folder):
    return {path: path.stat().st_mtime_ns for path in (folder, *folder.rglob("*"))}


def test_masks_pair_with_their_sources_and_the_folder_is_untouched(kit, out, paths):
    before = everything(out)
    assert "0 of 3" in check(kit, out)
    assert everything(out) == before


def test_train_and_evaluate_follow_the_corrections(kit, tmp_path, out):
    kit.model().predict_files(kit.folder(tmp_path / "in", 2), out)
    assert kit.model().evaluate(out).iou == 1
    for seed in range(2):
        cv2.imwrite(str(out / f"masks/00{seed}.png"), (kit.image(seed) > 90).astype(np.uint8) * 255)
    assert kit.model(level=90).evaluate(out).iou == 1 > kit.model().evaluate(out).iou
    notes = []
    model = cgplex.train(out, generations=2, jobs=1, notify=notes.append)
    assert model.evaluate(out).iou > 0.9
    assert any("2 of 2" in note for note in notes)


@pytest.mark.parametrize("task", ["instance", "multiclass"])
def test_stacks_of_labels_under_masks_only(kit, tmp_path, out, task):
    stack = np.stack([kit.image(seed) for seed in range(3)])
    tifffile.imwrite(tmp_path / "a.ome.tif", stack, metadata={"axes": "ZYX"})
    model = kit.classes() if task == "multiclass" else kit.model(task)
    model.predict_files(tmp_path / "a.ome.tif", out, masks_only=True)
    dataset = cgplex.inspect(out).dataset
    assert dataset.task == task
    assert_array_equal([sample.load()[0][..., 0] for sample in dataset.samples], stack)
    assert model.evaluate(out).iou == 1


def test_missing_and_changed_sources_are_named(kit, out, paths):
    paths[0].unlink()
    kit.save(paths[1], seed=9)
    with pytest.raises(CgplexError) as caught:
        cgplex.inspect(out)
    _, missing, changed = str(caught.value).splitlines()
    assert f"missing: {paths[0]} (for a.png)" in missing
    assert "changed since" in changed
    assert f"{paths[1]} (for a-2.png)" in changed
    for name in ("a", "a-2"):
        (out / f"masks/{name}.png").unlink()
    assert [sample.name for sample in cgplex.inspect(out).dataset.samples] == ["b_seg"]


def test_images_that_moved_are_known_by_their_content(kit, tmp_path, out, paths):
    moved = tmp_path / "moved"
    moved.mkdir()
    paths[1].rename(moved / "a.png")
    paths[0].rename(moved / "renamed.png")
    check(kit, out, images=moved)
    check(kit, None, images=moved, masks=out / "masks")
    check(kit, None, images=moved, masks=out)
    (moved / "renamed.png").unlink()
    with pytest.raises(CgplexError, match=r"missing: .*\(for a.png\)"):
        cgplex.inspect(out, images=moved)


def test_a_moved_source_that_is_named_like_a_mask(kit, tmp_path, out, paths):
    shutil.move(tmp_path / "in", tmp_path / "moved")
    check(kit, out, images=tmp_path / "moved")


def test_other_images_of_the_same_names_may_be_asked_for(kit, tmp_path, out):
    kit.model().predict_files(kit.save(tmp_path / "in/a.png"), out)
    notes = check(kit, out, ["a"], images=kit.save(tmp_path / "converted/a.bmp").parent)
    assert "not the files that were predicted" in notes


def test_resume_notes_where_the_images_are_now(kit, tmp_path, out, paths):
    shutil.move(tmp_path / "in", tmp_path / "moved")
    assert len(kit.ensemble().predict_files(tmp_path / "moved", out, resume=True).skipped) == 3
    check(kit, out)


def test_a_corrected_mask_keeps_its_source_under_the_next_model(kit, tmp_path, out, paths):
    cv2.imwrite(str(out / "masks/a.png"), (kit.image(0) > 128).astype(np.uint8))
    kit.model().predict_files(paths[1], out, overwrite=True)
    check(kit, out, ["a", "a-2"])


def test_a_mask_saved_in_another_format_or_added(kit, out, paths):
    tifffile.imwrite(out / "masks/a.tif", kit.read(out / "masks/a.png"))
    with pytest.raises(CgplexError, match="several annotations"):
        cgplex.inspect(out)
    (out / "masks/a.png").unlink()
    assert "1 of 3" in check(kit, out)
    shutil.copy(out / "masks/a.tif", out / "masks/stray.tif")
    with pytest.raises(CgplexError, match=r"stray\.tif: has no image"):
        cgplex.inspect(out)


def test_a_corrected_outline_is_not_passed_over(kit, tmp_path, out):
    kit.model().predict_files(kit.save(tmp_path / "in/a.png"), out, geojson=True)
    with (out / "outlines/a.geojson").open("a") as file:
        file.write("\n")
    with pytest.raises(CgplexError, match=r"a\.geojson: corrected, but not in the mask"):
        cgplex.inspect(out)
    check(kit, out, ["a"], masks="outlines")
    check(kit, out, ["a"], masks="masks")


def test_results_within_a_dataset_yield_to_its_own_masks(kit, tmp_path):
    kit.model().predict_files(kit.save(tmp_path / "images/a.png"), tmp_path / "results")
    check(kit, tmp_path, ["a"])
    shutil.copytree(tmp_path / "results/masks", tmp_path / "masks")
    kit.model(level=99).predict_files(tmp_path / "images", tmp_path / "results", overwrite=True)
    assert f"Left out the results in {tmp_path / 'results'}" in check(kit, tmp_path, ["a"])


def test_overlays_are_no_images_even_without_the_record(kit, tmp_path, out):
    kit.model().predict_files(kit.save(tmp_path / "in/a.png"), out)
    (out / ".cgplex/ledger.sqlite").write_text("damaged " * 100)
    with pytest.raises(CgplexError, match=r"ledger\.sqlite: cannot be read.*`images`"):
        cgplex.inspect(out)
    shutil.rmtree(out / ".cgplex")
    with pytest.raises(CgplexError, match="holds no images"):
        cgplex.inspect(out)
    check(kit, out, ["a"], images=tmp_path / "in")


def test_the_folder_of_a_killed_call(kit, tmp_path, out):
    kit.folder(tmp_path / "in", 4)
    kit.model().save(tmp_path / "model.json")
    program = (
        "import os, cgplex; cgplex.load('model.json').predict_files('in', 'out', jobs=1, "
        "progress=lambda done, _: done == 2 and os._exit(9))"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == 9
    before = everything(out)
    check(kit, out, ["000", "001"])
    assert everything(out) == before


def test_the_task_and_classes_are_those_of_the_model(kit, tmp_path, out):
    path, model = kit.save(tmp_path / "a.png"), kit.classes(values=(7, 2, 0))
    model.predict_files(path, out)
    dataset = cgplex.inspect(out).dataset
    assert (dataset.task, dataset.background) == ("multiclass", 7)
    assert set(dataset.classes) == set(model.classes)
    assert cgplex.inspect(out, task="semantic").task == "semantic"
    kit.model("instance", level=1).predict_files(path, out, overwrite=True)
    assert cgplex.inspect(out).task == "instance"


def test_the_channels_and_projection_are_those_of_the_model(kit, tmp_path, out):
    stack = np.stack([[kit.image(5), kit.image(0) // (z + 1)] for z in range(3)])
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "ZCYX"})
    model = cgplex.Model(replace(kit.pipeline(), reading=ReadOptions(channels=1, project="max")))
    model.predict_files(tmp_path / "a.tif", out)
    assert "--channels 1 --project max" in as_flags(check(kit, out, ["a"]))


def test_identical_images_that_moved_keep_a_mask_each(kit, tmp_path, out):
    kit.model().predict_files([kit.save(tmp_path / f"in/{name}/a.png") for name in "xy"], out)
    shutil.move(tmp_path / "in", tmp_path / "moved")
    dataset = cgplex.inspect(out, images=tmp_path / "moved").dataset
    assert [sample.name for sample in dataset.samples] == ["a", "a-2"]
    assert "no annotation" not in " ".join(dataset.notes)
