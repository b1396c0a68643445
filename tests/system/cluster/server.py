"""One task of a TensorFlow cluster, which also runs the Python that it is sent, a JSON string to a line.

    python server.py CLUSTER_JSON JOB
"""
import json
import socket
import sys

# The server listens on every interface, without authentication.
if [name for _, name in socket.if_nameindex()] != ['lo']:
    sys.exit('refusing to start a server outside a network namespace that has only loopback')

import tensorflow as tf

server = tf.distribute.Server(json.loads(sys.argv[1]), job_name=sys.argv[2], task_index=0)
print('null', flush=True)
for line in sys.stdin:
    scope = {'tf': tf, 'target': server.target, 'result': None}
    exec(json.loads(line), scope)
    print(json.dumps(scope['result']), flush=True)
