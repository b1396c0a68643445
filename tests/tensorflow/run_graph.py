"""Imports the binary GraphDef on standard input, and prints the fetches as JSON: run_graph.py FEEDS_JSON FETCH..."""
import json
import sys

import tensorflow as tf

v1 = tf.compat.v1
with tf.Graph().as_default(), v1.Session() as session:
    tf.import_graph_def(v1.GraphDef.FromString(sys.stdin.buffer.read()), name='')
    print(json.dumps([value.tolist() for value in session.run(sys.argv[2:], json.loads(sys.argv[1]))]))
