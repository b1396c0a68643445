import * as tf from 'millrace';
import { counterGraph } from '../../support/remote-graphs.js';

/** The counter's graph, and `wait`, which bumps it and then takes from a queue on `device` until `push` fills that. */
export function blockingGraph(name, { state, device }) {
  const graph = counterGraph(tf, { name, state, compute: device });
  const types = { component_types: ['float32'] };
  const [queue] = graph.addOperation('FIFOQueueV2', [], { ...types, shared_name: `${name}_queue` }, { device }).outputs;
  graph.addOperation('QueueDequeueV2', [queue], types, {
    name: 'wait',
    device,
    controlInputs: [graph.operation('bump')],
  });
  graph.addOperation('QueueEnqueueV2', [queue, tf.tensor(7)], {}, { name: 'push', device });
  graph.addOperation('QueueSizeV2', [queue], {}, { name: 'size', device });
  return graph;
}
