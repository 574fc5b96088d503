"""TensorFlow's probe."""

from typing import Any, Dict

import tensorflow as tf
from tensorflow.python.platform import build_info

from .reference import IMAGE, LEFT, RIGHT, WEIGHTS, Computed

PACKAGES = ["tensorflow", "tensorflow_core"]


def describe() -> Dict[str, Any]:
    # The public tf.sysconfig.get_build_info came with 2.3. Before that, these were plain names.
    info = getattr(build_info, "build_info", vars(build_info))
    built = {
        name: str(info[key])
        for name in ("cuda", "cudnn")
        for key in (name + "_version", name + "_version_number")
        if info.get(key)
    }
    cuda_build = bool(tf.test.is_built_with_cuda())
    return {"version": tf.__version__, "cuda_build": cuda_build, "built": built}


def _read(tensor: Any, order: Any) -> Computed:
    device = "gpu" if "GPU:" in tensor.device else "cpu"
    return Computed(tensor.numpy().transpose(order).tolist(), device)


def compute(gpu: bool) -> Dict[str, Computed]:
    tf.compat.v1.enable_eager_execution()
    # This only asks. TensorFlow may use the CPU all the same, and each result says if it did.
    with tf.device("/GPU:0" if gpu else "/CPU:0"):
        product = tf.matmul(tf.constant(LEFT), tf.constant(RIGHT))
        # The CPU's convolution takes channels last only.
        image = tf.transpose(tf.constant(IMAGE), (0, 2, 3, 1))
        weights = tf.transpose(tf.constant(WEIGHTS), (2, 3, 1, 0))
        with tf.GradientTape() as tape:
            tape.watch(weights)
            convolution = tf.nn.conv2d(image, weights, [1, 1, 1, 1], "VALID")
            loss = tf.nn.l2_loss(convolution)
        gradient = tape.gradient(loss, weights)
    return {
        "matmul": _read(product, (0, 1)),
        "convolution": _read(convolution, (0, 3, 1, 2)),
        "gradient": _read(gradient, (3, 2, 0, 1)),
    }
