import cv2
import numpy as np
import pytest

from cgplex import CgplexError, Model
from cgplex.pipeline.file import Row


def test_the_map_is_the_share_that_was_outvoted(kit, tmp_path, out):
    levels = 90, 110, 128, 150, 170
    model = kit.ensemble(levels=levels)
    ayes = sum(kit.image() > level for level in levels)
    expected = np.minimum(ayes, 5 - ayes) * 51
    assert np.array_equal(model.disagreement(kit.image()), expected)
    model.predict_files(kit.save(tmp_path / "a.png"), out)
    assert np.array_equal(kit.read(out / "disagreement/a.png"), expected)


def test_objects_with_other_labels_still_agree(kit):
    image = np.zeros((20, 30), np.uint8)
    image[2:6, 2:6], image[10:18, 10:20] = 120, 255
    assert np.array_equal(kit.ensemble("instance").disagreement(image), 85 * (image == 120))


def test_a_single_model_is_compared_with_the_better_part_of_its_front(kit, tmp_path):
    scores = {5: 0.1, 10: 0.2, 100: 0.8, 160: 0.85, 128: 0.9}
    rows = tuple(Row(score, kit.pipeline(level=level)) for level, score in scores.items())
    for name, greys in {"clear": (250, 250), "mixed": (250, 140), "dim": (140, 140)}.items():
        image = np.full((40, 40), 50, np.uint8)
        image[:10], image[30:] = greys
        cv2.imwrite(str(tmp_path / f"{name}.png"), image)
    cv2.imwrite(str(tmp_path / "speck.png"), np.pad(np.uint8([[140]]), 20))
    ranking = Model(rows[-1].pipeline, rows).suggest(tmp_path)
    assert [path.stem for path, _ in ranking.images] == ["dim", "mixed", "speck", "clear"]
    assert ranking.images[0].disagreement == pytest.approx(800 / 3 / (800 + 16))
    assert ranking.images[-1].disagreement == 0


def test_one_pipeline_cannot_disagree(kit, tmp_path):
    with pytest.raises(CgplexError, match="only one pipeline"):
        kit.model().suggest(kit.save(tmp_path / "a.png"))
