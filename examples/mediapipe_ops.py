"""The three custom ops of MediaPipe's face_landmark_with_attention.tflite, in TensorFlow ops.

    tflite-ops convert face_landmark_with_attention.tflite --import examples/mediapipe_ops.py

The model finds a coarse mesh, and then looks again at the lips and at each eye. For each of those
it makes a matrix that maps a small upright crop onto the face, samples its features through that
matrix, and maps the landmarks that it finds in the crop back. Version 1 of each op means something
else, so these stand only for version 2.
"""

import tensorflow as tf

import tflite_ops


@tflite_ops.composite("Landmarks2TransformMatrix", version=2)
def crop_around_landmarks(
    landmarks,
    *,
    subset_idxs,
    left_rotation_idx,
    right_rotation_idx,
    target_rotation_radians,
    output_width,
    output_height,
    scale_x,
    scale_y,
):
    """[batch, points, 3] to [batch, 4, 4], which takes a crop's pixel (x, y, 0, 1) to the image."""
    points = landmarks[..., :2]
    # The crop is tilted so that the line between two landmarks has the target's angle in it.
    dx, dy = tf.unstack(points[:, right_rotation_idx] - points[:, left_rotation_idx], axis=1)
    tilt = tf.atan2(dy, dx) - target_rotation_radians
    cos, sin = tf.cos(tilt), tf.sin(tilt)
    axes = tf.reshape(tf.stack([cos, -sin, sin, cos], 1), [-1, 2, 2])  # Its x and y, as columns.

    along_axes = tf.gather(points, subset_idxs, axis=1) @ axes
    low, high = tf.reduce_min(along_axes, 1), tf.reduce_max(along_axes, 1)
    extent = (high - low) * [scale_x, scale_y]
    corner = tf.linalg.matvec(axes, (low + high - extent) / 2)
    pixel_steps = axes * tf.expand_dims(extent / [output_width, output_height], 1)

    corner = tf.expand_dims(corner, 2)
    top = tf.concat([pixel_steps, tf.zeros_like(corner), corner], 2)
    return tf.pad(top, [[0, 0], [0, 2], [0, 0]]) + tf.linalg.diag([0.0, 0.0, 1.0, 1.0])


def mapped(points, matrix):
    """Points [batch, count, 2], through the plane part of a matrix [batch, 4, 4]."""
    return tf.matmul(points, matrix[:, :2, :2], transpose_b=True) + matrix[:, None, :2, 3]


@tflite_ops.composite("TransformLandmarks", version=2)
def transform_landmarks(landmarks, matrix):
    """A depth, if the landmarks have one, stays as it is."""
    in_plane = mapped(landmarks[..., :2], matrix)
    return in_plane if landmarks.shape[-1] == 2 else tf.concat([in_plane, landmarks[..., 2:]], 2)


@tflite_ops.composite("TransformTensorBilinear", version=2)
def sample_crop(features, matrix, *, output_width, output_height):
    """The crop's pixels, interpolated. One that falls outside the features is zero."""
    _, height, width, channels = features.shape
    centres = [[[x + 0.5, y + 0.5] for y in range(output_height) for x in range(output_width)]]
    places = mapped(tf.constant(centres), matrix) - 0.5
    last = [width - 1.0, height - 1.0]
    is_inside = tf.reduce_all((places >= 0) & (places <= last), 2, keepdims=True)
    places = tf.where(is_inside, places, 0.0)

    before = tf.floor(places)
    left, top = tf.unstack(tf.cast(before, tf.int32), axis=2)
    right, bottom = tf.unstack(tf.cast(tf.math.ceil(places), tf.int32), axis=2)
    across, down = tf.split(places - before, 2, 2)
    pixels = tf.reshape(features, [-1, height * width, channels])

    def row(y):
        first, second = (tf.gather(pixels, y * width + x, batch_dims=1) for x in (left, right))
        return first + (second - first) * across

    upper = row(top)
    values = tf.where(is_inside, upper + (row(bottom) - upper) * down, 0.0)
    return tf.reshape(values, [-1, output_height, output_width, channels])
