// Runs the compiler's property tests, and puts each graph that they draw through the GPU too.
import { afterEach } from 'node:test';
import * as tf from '../../dist/index.js';
import { plainSession, Sketch } from './fast-path.js';
import { GPU, observed } from './webgpu.js';

/** `judge` gets what the GPU gave and which steps ran where, the plain path's results, a label, and the options. */
export function checkSketchesOnGpu(judge) {
  const drawn = [];
  const checkOnHost = Sketch.prototype.check;
  Sketch.prototype.check = function (outputs, options = {}) {
    drawn.push({ sketch: this, outputs, options });
    return checkOnHost.call(this, outputs, options);
  };
  afterEach(async () => {
    for (const { sketch, outputs, options } of drawn.splice(0)) {
      const request = { feeds: sketch.feeds, fetches: outputs.map((output) => output.name) };
      const session = new tf.Session(sketch.graph, { device: GPU });
      const run = await observed((more) => session.runAsync({ ...request, ...more }));
      session.close();
      judge(run, plainSession(sketch.graph).run(request), sketch.notes.join(''), options);
    }
  });
}
