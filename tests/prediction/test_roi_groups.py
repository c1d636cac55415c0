"""ROI groups as ImageJ itself reads them, which a round trip through roifile does not show."""

import struct
import zipfile

from cgplex.prediction.outline_files import Outline, roi_writer


def group_in_imagej(roi):
    """ImageJ's RoiDecoder passes over the group in a file older than version 228."""
    (version,), (second_header,) = (
        struct.unpack_from(">h", roi, 4),
        struct.unpack_from(">i", roi, 60),
    )
    return roi[second_header + 30] if version >= 228 else 0


def test_imagej_sees_each_class_as_a_group(tmp_path):
    square = [(0, 0), (4, 0), (4, 4), (0, 4)]
    with roi_writer(tmp_path / "set.zip", is_hyperstack=False) as write:
        for number in (1, 2):
            write(Outline(number, [[square]], "cell", number))
    with zipfile.ZipFile(tmp_path / "set.zip") as archive:
        assert [group_in_imagej(archive.read(name)) for name in archive.namelist()] == [1, 2]
