"""Loads the fine-tuned model in TensorFlow, and compares its answers with Millrace's: check.py MODEL ANSWERS_NPZ"""

import os
import sys

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
import tensorflow as tf

model, answers = tf.saved_model.load(sys.argv[1]), np.load(sys.argv[2])
probabilities = model.signatures["serving_default"](pixels=answers["pixels"])["probabilities"].numpy()
np.testing.assert_allclose(probabilities, answers["probabilities"], atol=1e-4)
accuracy = np.mean(probabilities.argmax(1) == answers["label"])
print(f"TensorFlow {tf.__version__} gives the same answers: {accuracy:.2%} of dark digits")
