"""A published model with custom ops, through the composites of examples/mediapipe_ops.py."""

import sys
from pathlib import Path

import numpy as np
import pytest
from skimage import data, transform
from support import RUNTIMES, run
from support.commands import python
from support.tools import provided

from tflite_ops import model_file

DEFINITIONS = Path(__file__).parents[2] / "examples/mediapipe_ops.py"
SIDE = 192


@pytest.fixture(scope="module")
def models():
    return provided("mediapipe") / "mediapipe/modules/face_landmark"


@pytest.fixture(scope="module")
def converted(models, tmp_path_factory):
    path = tmp_path_factory.mktemp("mediapipe") / "attention.tflite"
    source = models / "face_landmark_with_attention.tflite"
    done = python("-m", "tflite_ops", "convert", source, "--import", DEFINITIONS, "-o", path)
    assert done.returncode == 0, done.stderr
    return path


def face(degrees=0, shift=0):
    photograph = transform.rotate(data.astronaut(), degrees, center=(224, 120))
    crop = photograph[35:205, 139 + shift : 309 + shift]
    return np.uint8(255 * transform.resize(crop, (SIDE, SIDE)))


def as_input(image):
    return np.float32(image[None] / 255)


def test_no_stock_runtime_loads_the_original(models):
    with pytest.raises(RuntimeError, match="Landmarks2TransformMatrix"):
        run(models / "face_landmark_with_attention.tflite", [as_input(face())], stock=True)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_its_landmarks_are_those_of_the_plain_model(models, converted, runtime):
    image = as_input(face())
    plain, _ = run(models / "face_landmark.tflite", [image], runtime, stock=True)
    plain = plain.reshape(-1, 3)[:, :2]
    mesh, *parts, left_iris, right_iris, is_face = run(converted, [image], runtime, stock=True)
    assert is_face.item() > 0

    # The lips and eyes come through all three ops. Each crop's op lists its points of the mesh.
    original = model_file.load(models / "face_landmark_with_attention.tflite")
    crops = [op for op in original.operators() if op.name == "Landmarks2TransformMatrix"]
    compared = [(mesh.reshape(-1, 3)[:, :2], plain)]
    for part, crop in zip(parts, crops, strict=True):
        compared.append((part.reshape(-1, 2), plain[crop.attributes["subset_idxs"]]))
    # The first sixteen points of an eye are its outline, and the first of an iris its centre.
    for iris, (_, eye) in zip((left_iris, right_iris), compared[2:], strict=True):
        compared.append((iris.reshape(-1, 2)[:1], eye[:16].mean(0)))
    # They are two networks, so they agree to about 1% of the image and no closer.
    distances = [np.linalg.norm(got - expected, axis=1).mean() for got, expected in compared]
    assert max(distances) < 0.01 * SIDE


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="its wheel is the one for Python 3.11")
def test_its_outputs_are_those_of_mediapipes_own_kernels(models, converted, tmp_path):
    # The last face is partly outside the image.
    images = np.stack([face(), face(25), face(-40), face(10, 55)])
    given, results = tmp_path / "images.npy", tmp_path / "results.npy"
    np.save(given, images)
    source = models / "face_landmark_with_attention.tflite"
    script = Path(__file__).with_name("mediapipe_kernels.py")
    done = python(script, models.parents[1], source, given, results)
    assert done.returncode == 0, done.stderr
    for runtime in RUNTIMES:
        for image, expected in zip(images, np.load(results), strict=True):
            got = np.hstack(
                [y.ravel() for y in run(converted, [as_input(image)], runtime, stock=True)]
            )
            # In pixels. Only the order of float32 sums differs.
            np.testing.assert_allclose(got, expected, rtol=0, atol=0.002)
