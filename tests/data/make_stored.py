"""Adds the missing models to stored/, with TensorFlow's outputs. It never replaces one.

To store a new form of model, add an entry here, run this file and commit what it writes.
"""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from tflite_ops import Interpreter, converter
from tflite_ops import math as m
from tflite_ops.models import black_scholes, option_book, transmission_line

FOLDER = Path(__file__).with_name("stored")
X = np.random.default_rng(0).uniform(-2, 2, (3, 5, 4)).astype(np.float32)
WEIGHTS = np.random.default_rng(1).uniform(-0.5, 0.5, (4, 6)).astype(np.float32)


def of_x(function):
    return tf.function(function, [tf.TensorSpec([None, None, 4], name="x")], autograph=False)


def stock(function, *ops):
    owner = tf.Module()
    owner.state = getattr(function, "variables", [])
    tool = tf.lite.TFLiteConverter.from_concrete_functions(
        [function.get_concrete_function()], owner
    )
    tool.target_spec.supported_ops.update(ops)
    tool.allow_custom_ops = True
    tool._experimental_lower_tensor_list_ops = False
    return tool.convert()


def with_flex(function):
    return stock(function, tf.lite.OpsSet.SELECT_TF_OPS)


def keras_with_flex(model):
    tool = tf.lite.TFLiteConverter.from_keras_model(model)
    tool.target_spec.supported_ops.add(tf.lite.OpsSet.SELECT_TF_OPS)
    tool._experimental_lower_tensor_list_ops = False
    return tool.convert()


def quantized(mode):
    return lambda source: converter.convert(source, quantize=mode, calibration=[[X]])


def with_attributes(x):
    return {
        "scale": m.scale(m.frac(x), scale=0.1, bias=3, bias_after_scale=False),
        "softplus": m.softplus(x, beta=2.5),
        "gelu": m.gelu(tf.cast(x, tf.float64), approximate=True),
    }


def running_erf(x):
    return {"y": tf.scan(lambda total, row: tf.math.erf(total + row), x)}


def recurrent():
    keras.utils.set_random_seed(0)
    x = keras.Input((None, 4), name="x")
    layer = keras.layers.Bidirectional(keras.layers.LSTM(3, return_sequences=True))
    return keras.Model(x, {"y": layer(x)})


def scatters(x):
    x, ids = tf.cast(x[:, :, 0], tf.float64), tf.range(tf.shape(x)[0]) // 2
    return {
        "maximum": tf.tensor_scatter_nd_max(x, ids[:, None], -x),
        "sums": tf.scatter_nd(ids[:, None], x, tf.shape(x)),
        "stitched": tf.dynamic_stitch(*(tf.dynamic_partition(v, ids, 2) for v in (ids, x))),
        "means": tf.math.segment_mean(x, ids),
        "least": tf.math.unsorted_segment_min(x, ids, 2),
        "counts": tf.math.bincount(ids, x[:, 0]),
        "histogram": tf.histogram_fixed_width(x, [-2, 2], 5),
        "running": tf.math.cumulative_logsumexp(x, 1),
    }


def searches(x):
    x, whole = tf.cast(x[:, :, 0], tf.float64), tf.cast(x[:, :, 0] * 2, tf.int32)
    order = tf.math.top_k(x[0], 5).indices
    return {
        "inverse": tf.math.invert_permutation(order),
        "places": tf.searchsorted(tf.cumsum(abs(x), 1), x),
        "counts": tf.unique_with_counts(whole[0]).count,
        "common": tf.sets.intersection(whole, whole[::-1]).values,
        "coordinates": tf.unravel_index(order, [2, 3]),
        "hot": tf.one_hot(order, 4, dtype=tf.float64),
        "padded": tf.pad(x, [[1, 0], [0, 2]], "REFLECT"),
        "product": tf.matmul(whole, whole, transpose_b=True),
    }


def transforms(x):
    z = tf.complex(x, x[::-1])
    return {
        "fft": tf.signal.fft(z),
        "ifft2d": tf.signal.ifft2d(z),
        "fft3d": tf.signal.fft3d(z),
        "irfft": tf.signal.irfft(z, [7]),
        "irfft2d": tf.signal.irfft2d(z, [5, 6]),
        "rfft3d": tf.signal.rfft3d(x, [3, 4, 5]),
    }


def short_time(x):
    def spectra(sound):
        return tf.signal.stft(tf.reshape(sound, [-1]), 12, 4, fft_length=14)

    bank = np.float32(np.eye(8) + np.eye(8, k=-1) / 2)[:, :7]
    return {
        "complex": spectra(x),
        "magnitude": tf.abs(spectra(x * 2)),
        "bands": tf.abs(spectra(x / 2)) ** 2 @ bank,
        "sound": tf.signal.inverse_stft(tf.complex(x, -x), 6, 2, fft_length=6),
    }


def layer_forms(x):
    image, w = tf.cast(x[None], tf.float64), np.float64(WEIGHTS).reshape(2, 1, 4, 3)
    lengths = tf.fill(tf.shape(x)[1:2], tf.shape(x)[0])
    features = tf.nn.conv2d(image, w, 1, "SAME")
    paths, _ = tf.nn.ctc_beam_search_decoder(x, lengths, 4)
    return {
        "back": tf.nn.conv2d_transpose(features, w, tf.shape(image), 1),
        "pooled": tf.nn.avg_pool(tf.nn.depthwise_conv2d(image, w, [1] * 4, "SAME"), 2, 1, "SAME"),
        "dilated": tf.nn.dilation2d(image, w[..., 0], [1] * 4, "SAME", "NHWC", [1] * 4),
        "places": tf.nn.max_pool_with_argmax(image, 2, 2, "SAME")[1],
        "beam": paths[0].values,
        "greedy": tf.nn.ctc_greedy_decoder(x, lengths)[0][0].values,
        "bags": tf.sparse.segment_mean(image[0], [2, 0, 1], [0, 0, 2]),
    }


def images(x):
    image = tf.sigmoid(x[None, :, :, :3])
    pixels = tf.cast(image * 255, tf.uint8)
    return {
        "bilinear": tf.image.resize(pixels, [4, 3]) / 255,
        "bicubic": tf.image.resize(image, [2, 7], "bicubic"),
        "warped": keras.ops.image.affine_transform(
            image, np.float32([[9, 2, 0, -2, 9, 9, 0, 0]]) / 10
        ),
        "hsv": tf.image.rgb_to_hsv(tf.image.adjust_contrast(tf.image.adjust_hue(image, 0.3), 0.5)),
        "rgb": tf.image.adjust_saturation(tf.image.hsv_to_rgb(image), 1.5),
        "kept": tf.image.non_max_suppression_overlaps(x[0, :4], x[1, 0], 3),
    }


def images_beyond_flex(x):
    image = x[None, :, :, :3]
    return images(x) | {
        "area": tf.image.resize(image, [2, 2], "area"),
        "lanczos": tf.image.resize(image, [2, 3], "lanczos3", antialias=True),
        "glimpse": tf.image.extract_glimpse(image, [2, 4], [[0.5, 0.9]], noise="zero"),
        "drawn": tf.image.draw_bounding_boxes(image, x[:1, :2] ** 2, [[1.0, 2, 3]]),
    }


def systems(x):
    """Ops that Flex has."""
    a = tf.matmul(x, x, transpose_a=True) + tf.eye(4)
    factor = tf.linalg.cholesky(a)
    return {
        "inverse": tf.linalg.inv(a),
        "log_determinant": tf.linalg.slogdet(a)[1],
        "determinant": tf.linalg.det(a / 8),
        "solved": tf.linalg.triangular_solve(factor, a, adjoint=True),
        "r": tf.linalg.qr(x).r,
    }


def spectra(x):
    x = tf.cast(x, tf.float64)
    a = tf.matmul(x, x, transpose_a=True) + tf.eye(4, dtype=x.dtype)
    return {
        "v": tf.linalg.svd(x)[2],
        "vectors": abs(tf.linalg.eigh(a)[1]),
        "values": tf.reduce_max(abs(tf.linalg.eigvals(x[:, :4])), -1),
        "lu": tf.linalg.lu(a).lu,
        "solved": tf.linalg.solve(a, x[:, :4]),
        "fitted": tf.linalg.lstsq(x, x[::-1], fast=False),
        "logarithm": tf.linalg.logm(tf.cast(tf.linalg.sqrtm(a), tf.complex128)),
        "tridiagonal": tf.linalg.tridiagonal_solve(a[:, :3], a),
        "banded": tf.linalg.banded_triangular_solve(abs(a[:, :2]) + 1, a),
    }


def gradients(x):
    image, features = x[None], (x[0, 0], x[0, 1])
    with tf.GradientTape() as tape:
        tape.watch([x, image])
        normed = tf.compat.v1.nn.fused_batch_norm(image, *features)[0]
        results = {
            "elementwise": tf.nn.elu(tf.concat([tf.nn.relu(x[:, ::2]), tf.tanh(x * x[:1])], 1)),
            "pooled": tf.nn.avg_pool(tf.nn.max_pool(normed, 2, 1, "SAME"), 2, 2, "SAME"),
            "resized": tf.image.resize(image, [4, 7]),
            "loop": tf.scan(lambda total, row: tf.sigmoid(total * row), x),
        }
        loss = sum(tf.reduce_sum(tf.sin(each)) for each in results.values())
    return dict(zip(("dx", "d_image"), tape.gradient(loss, [x, image]), strict=True))


def ragged_and_sparse(x):
    """Ops that Flex has."""
    rows = tf.ragged.boolean_mask(x[0], x[0] > 0)
    matrix = tf.sparse.transpose(rows.to_sparse())
    ids = matrix.with_values(tf.cast(matrix.values * 9, tf.int64))
    example = tf.train.Example()
    example.features.feature["a"].float_list.value.extend([0.5, 2])
    example.features.feature["b"].int64_list.value.append(-7)
    examples = tf.gather([example.SerializeToString(), b""], tf.cast(x[0, 0] > 0, tf.int32))
    features = {
        "a": tf.io.FixedLenFeature([2], tf.float32, [1, 1]),
        "b": tf.io.VarLenFeature(tf.int64),
    }
    parsed = tf.io.parse_example(examples, features)
    return {
        "padded": tf.gather(rows, [4, 0, 0]).to_tensor(-1),
        "ranges": tf.ragged.range(rows.row_lengths()).values,
        "sums": tf.sparse.reduce_sum(tf.sparse.add(matrix, matrix), 0),
        "product": tf.sparse.sparse_dense_matmul(matrix, x[1]),
        "part": tf.sparse.slice(matrix, [0, 1], [2, 3]).indices,
        "crosses": tf.sparse.cross_hashed([ids, ids], 1000).values,
        "dense": parsed["a"],
        "free": tf.sparse.to_dense(parsed["b"]),
    }


def with_variable():
    """Each call leaves the same state, so the reference may come after any other."""
    state = tf.Variable(WEIGHTS)

    def step(x):
        state[1:3, :4].assign(x[0, :2])
        state.scatter_nd_update([[0, 0], [3, 5]], x[1, 0, :2])
        return {"y": state.read_value()}

    function = of_x(step)
    function.variables = [state]
    return function


def from_seeds(x):
    shape, r = tf.shape(x), tf.random
    seed = shape[:2]
    return {
        "uniform": r.stateless_uniform(shape, seed),
        "integers": r.stateless_uniform(shape, seed, 0, 100, tf.int32),
        "normal": r.stateless_normal(shape, seed),
        "truncated": r.stateless_truncated_normal(shape, seed),
        "gamma": r.stateless_gamma(shape, seed, abs(x)),
        "poisson": r.stateless_poisson(shape, seed, 9 * abs(x)),
        "classes": r.stateless_categorical(x[0], 3, seed),
        "first_call": r.uniform(shape, 0, 100, tf.int32, seed=1),
    }


def with_tables():
    entries = tf.lookup.KeyValueTensorInitializer([0, 1], [0.5, 2.0])
    static = tf.lookup.StaticHashTable(entries, -1.0)
    rows = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, [0.0] * 4)

    def look_up(x):
        ids = tf.cast(x[:, :, 0], tf.int64)
        rows.insert(ids[0], x[0])
        rows.remove(ids[1, :1])
        return {"y": static.lookup(tf.cast(ids, tf.int32)), "z": rows.lookup(ids), "n": rows.size()}

    return of_x(look_up)


def texts(x):
    """Its results are numbers, since an .npz has no strings of any bytes."""
    s = tf.strings
    numerals = s.as_string(x, precision=3)
    lines = s.lower(s.reduce_join(s.join([numerals, "É"]), -1, separator=" "), "utf-8")
    return {
        "numbers": s.to_number(numerals),
        "pairs": s.to_hash_bucket_strong(s.ngrams(s.split(lines), 2).flat_values, 2**30, [1, 2]),
        "codes": s.unicode_decode(s.substr(lines, 2, 6), "UTF-8").flat_values,
    }


def patterns(x):
    s = tf.strings
    numerals = s.as_string(x, precision=3)
    lines = s.reduce_join(numerals + "é", -1, separator=" ")
    swapped = s.regex_replace(lines, r"(\d+)\.(\d+?)(\pL|\b)", r"\2\3\1")
    return {
        "swapped": s.to_hash_bucket_fast(swapped, 2**30),
        "matches": tf.cast(s.regex_full_match(numerals, r"-?[01]\.\d*[0-4]"), tf.int32),
    }


def example(module):
    return module.build(), module.example_inputs(9)


def entries():
    """name -> (source, inputs, how to convert, the absolute error that its arithmetic allows)."""
    dense = of_x(lambda x: {"y": tf.math.erf(x @ WEIGHTS)})
    return {
        "custom": (*example(black_scholes), converter.convert, 1e-4),
        "stock_custom": (*example(black_scholes), stock, 1e-4),
        "float64": (*example(option_book), converter.convert, 1e-12),
        "stock_flex": (*example(option_book), with_flex, 1e-12),
        "complex64": (*example(transmission_line), converter.convert, 1e-3),
        "attributes": (of_x(with_attributes), {"x": X}, converter.convert, 1e-6),
        "int8": (dense, {"x": X}, quantized("int8"), 0.03),
        "int16x8": (dense, {"x": X}, quantized("int16x8"), 0.01),
        "lists": (recurrent(), {"x": X}, converter.convert, 1e-5),
        "stock_flex_lstm": (recurrent(), {"x": X}, keras_with_flex, 1e-5),
        "stock_flex_lists": (of_x(running_erf), {"x": X}, with_flex, 1e-5),
        "scatters": (of_x(scatters), {"x": X}, converter.convert, 1e-12),
        "stock_flex_scatters": (of_x(scatters), {"x": X}, with_flex, 1e-12),
        "searches": (of_x(searches), {"x": X}, converter.convert, 0),
        "stock_flex_searches": (of_x(searches), {"x": X}, with_flex, 0),
        "transforms": (of_x(transforms), {"x": X}, converter.convert, 1e-5),
        "stock_flex_transforms": (of_x(transforms), {"x": X}, with_flex, 1e-5),
        "short_time": (of_x(short_time), {"x": X}, converter.convert, 1e-5),
        "layers": (of_x(layer_forms), {"x": X}, converter.convert, 1e-12),
        "stock_flex_layers": (of_x(layer_forms), {"x": X}, with_flex, 1e-12),
        "strings": (of_x(texts), {"x": X}, converter.convert, 0),
        "stock_flex_strings": (of_x(texts), {"x": X}, with_flex, 0),
        "patterns": (of_x(patterns), {"x": X}, converter.convert, 0),
        "random": (of_x(from_seeds), {"x": X}, converter.convert, 2e-6),
        "stock_flex_random": (of_x(from_seeds), {"x": X}, with_flex, 2e-6),
        "images": (of_x(images_beyond_flex), {"x": X}, converter.convert, 1e-5),
        "stock_flex_images": (of_x(images), {"x": X}, with_flex, 1e-5),
        "spectra": (of_x(spectra), {"x": X}, converter.convert, 1e-10),
        "stock_flex_systems": (of_x(systems), {"x": X}, with_flex, 1e-5),
        "gradients": (of_x(gradients), {"x": X}, converter.convert, 1e-5),
        "stock_flex_gradients": (of_x(gradients), {"x": X}, with_flex, 1e-5),
        "tables": (with_tables(), {"x": X}, converter.convert, 0),
        "sparse": (of_x(ragged_and_sparse), {"x": X}, converter.convert, 1e-6),
        "stock_flex_sparse": (of_x(ragged_and_sparse), {"x": X}, with_flex, 1e-6),
        "variables": (with_variable(), {"x": X}, converter.convert, 0),
        "stock_flex_variables": (with_variable(), {"x": X}, with_flex, 0),
    }


class Keeper(tf.Module):
    def __init__(self):
        first = {"dense/kernel:0": np.zeros((4, 6), "f"), "größe": np.int64(0), "on": [False] * 2}
        self.state = {name: tf.Variable(value) for name, value in first.items()}

    def read(self, path):
        return {f"y{k}": each.read_value() for k, each in enumerate(self.state.values())}

    def save(self, path):
        tf.raw_ops.Save(filename=path, tensor_names=[*self.state], data=[*self.state.values()])
        return self.read(path)

    def save_v2(self, path):
        saved = tf.raw_ops.SaveV2(prefix=path, **self.names(), tensors=[*self.state.values()])
        with tf.control_dependencies([saved]):
            return self.read(path)

    def restore(self, path):
        for name, each in self.state.items():
            each.assign(tf.raw_ops.Restore(file_pattern=path, tensor_name=name, dt=each.dtype))
        return self.read(path)

    def restore_v2(self, path):
        types = [each.dtype for each in self.state.values()]
        found = tf.raw_ops.RestoreV2(prefix=path, **self.names(), dtypes=types)
        for each, value in zip(self.state.values(), found, strict=True):
            each.assign(value)
        return self.read(path)

    def names(self):
        return {"tensor_names": [*self.state], "shape_and_slices": [""] * len(self.state)}


def store_checkpoints(folder):
    """Two models, a checkpoint that the library wrote through one, and the values in it."""
    keeper, path = Keeper(), tf.TensorSpec([], tf.string, "path")
    methods = keeper.save, keeper.save_v2, keeper.restore, keeper.restore_v2
    functions = [tf.function(each).get_concrete_function(path) for each in methods]
    tool = tf.lite.TFLiteConverter.from_concrete_functions(functions, keeper)
    folder.mkdir()
    # TensorFlow's Restore cannot read what its SaveV2 writes, so there is nothing to compare with.
    (folder / "converted.tflite").write_bytes(converter.convert(tool, check=False))
    tool.target_spec.supported_ops.add(tf.lite.OpsSet.SELECT_TF_OPS)
    (folder / "stock_flex.tflite").write_bytes(tool.convert())
    values = dict(zip(keeper.state, (WEIGHTS, np.int64(2**40 + 1), [True, False]), strict=True))
    np.savez(folder / "values.npz", **{f"y{k}": each for k, each in enumerate(values.values())})
    for name, value in values.items():
        keeper.state[name].assign(value)
    saver = Interpreter(
        model_content=converter.convert(tool, check=False),
        delegate_options={"checkpoint_folder": folder},
    )
    saver.get_signature_runner("save")(path=np.array("version_1.safetensors"))


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    if not (FOLDER / "checkpoints").exists():
        store_checkpoints(FOLDER / "checkpoints")
    for name, (source, inputs, convert, tolerance) in entries().items():
        path = FOLDER / f"{name}.tflite"
        if not path.exists():
            path.write_bytes(convert(source))
            outputs = converter.reference_functions(source)["serving_default"](inputs)
            arrays = {f"input.{key}": x for key, x in inputs.items()}
            arrays |= {f"output.{key}": y for key, y in outputs.items()}
            np.savez(path.with_suffix(".npz"), tolerance=tolerance, **arrays)
