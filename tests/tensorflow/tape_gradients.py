"""Usage: tape_gradients.py JOBS.json

Each job names a SavedModel, its inputs and a file for the gradients that TensorFlow's tape gives. The loss is the sum
of the float outputs, with element i weighted by cos(i), so that a softmax does not make it constant.
"""
import json
import sys

import numpy as np
import tensorflow as tf

for job in json.load(open(sys.argv[1])):
    model = tf.saved_model.load(job["model"])
    signature = model.signatures["serving_default"]
    inputs = {name: tf.constant(value) for name, value in np.load(job["inputs"]).items()}
    sources = {f"input {name}": value for name, value in inputs.items() if value.dtype.is_floating}
    # Names may repeat, so a variable is also told apart by its shape and its first value.
    for variable in signature.trainable_variables:
        value = variable.numpy()
        sources[f"{variable.name.removesuffix(':0')} {value.size} {value.flat[0].tobytes().hex()}"] = variable
    with tf.GradientTape() as tape:
        tape.watch(list(sources.values()))
        loss = 0
        for output in signature(**inputs).values():
            if output.dtype.is_floating:
                flat = tf.reshape(output, [-1])
                loss += tf.reduce_sum(flat * np.cos(np.arange(flat.shape[0])).astype("float32"))
    gradients = tape.gradient(loss, sources, unconnected_gradients="zero")
    np.savez(job["gradients"], **{name: tf.convert_to_tensor(value).numpy() for name, value in gradients.items()})
