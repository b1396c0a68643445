"""Opens files that Millrace wrote. Standard input is a JSON object of jobs, each the name of a function here and its
arguments. The last line printed is a JSON object with each job's result, or its error."""
import json
import sys
import traceback

import numpy as np
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

v1 = tf.compat.v1


def arrays(path):
    return {key: value.astype(object) if value.dtype.kind == "S" else value for key, value in np.load(path).items()}


def compare(got, run):
    want = arrays(run["outputs"])
    assert sorted(got) == sorted(want), f"the outputs are {sorted(got)}, not {sorted(want)}"
    for key, expected in want.items():
        value = np.asarray(got[key], expected.dtype)
        assert value.shape == expected.shape, f"{key} has shape {value.shape}, not {expected.shape}"
        if expected.dtype.kind in "fc":
            np.testing.assert_allclose(value, expected, rtol=run["rtol"], atol=run["atol"], err_msg=key)
        else:
            np.testing.assert_array_equal(value, expected, err_msg=key)


def call(model, run):
    signature = model.signatures[run["signature"]]
    specs = (signature.structured_input_signature or ((), {}))[1]
    inputs = {key: tf.constant(value) for key, value in arrays(run["inputs"]).items()}
    return signature(**{key: tf.cast(x, specs[key].dtype) if key in specs else x for key, x in inputs.items()})


def signatures(folder, runs, tags=("serve",)):
    """Makes the runs through tf.saved_model.load, and gives how many agreed."""
    model = tf.saved_model.load(folder, tags)
    for run in runs:
        compare(call(model, run), run)
    return len(runs)


def session(folder, runs, tags=("serve",)):
    """The same through the loader of TensorFlow 1, which does what the C API's does."""
    with tf.Graph().as_default(), v1.Session() as sess:
        defs = v1.saved_model.loader.load(sess, list(tags), folder).signature_def
        for run in runs:
            feeds = arrays(run["inputs"])
            if "signature" in run:
                ports = defs[run["signature"]]
                feeds = {ports.inputs[key].name: value for key, value in feeds.items()}
                fetches = {key: info.name for key, info in ports.outputs.items()}
            else:
                fetches = {name: name for name in run["fetches"]}
            compare(sess.run([fetches, run.get("targets", [])], feeds)[0], run)
    return len(runs)


def train(folder, run, saved):
    """Takes one step of SGD down the sum of squares of the outputs, saves the model, and gives the variables' names."""
    model = tf.saved_model.load(folder)
    with tf.GradientTape() as tape:
        loss = tf.add_n([tf.reduce_sum(tf.square(y)) for y in call(model, run).values()])
    for variable, gradient in zip(model.trainable_variables, tape.gradient(loss, model.trainable_variables)):
        variable.assign_sub(0.01 * tf.convert_to_tensor(gradient))
    tf.saved_model.save(model, saved, model.signatures)
    return [variable.name for variable in model.variables]


def checkpoint(folder):
    reader = tf.train.load_checkpoint(folder)
    return {
        "all": [path[len(folder) + 1 :] for path in tf.train.get_checkpoint_state(folder).all_model_checkpoint_paths],
        "values": {key: reader.get_tensor(key).tolist() for key in reader.get_variable_to_shape_map()},
    }


def records(path):
    return [record.numpy().decode() for record in tf.data.TFRecordDataset(path)]


def totals(event):
    value = event.histogram_value
    return [event.step, value.min, value.max, value.num, value.sum]


def events(folder):
    reader = EventAccumulator(folder).Reload()
    return {
        **{tag: [[e.step, e.value] for e in reader.Scalars(tag)] for tag in reader.Tags()["scalars"]},
        **{tag: [totals(e) for e in reader.Histograms(tag)] for tag in reader.Tags()["histograms"]},
    }


def attempt(name, *args):
    try:
        return globals()[name](*args)
    except Exception:
        return {"error": traceback.format_exc()[-1500:]}


print(json.dumps({key: attempt(*job) for key, job in json.load(sys.stdin).items()}))
