// Many small outputs, as a lap of a loop has, share one buffer: getting one for each takes longer than filling it.
import { chargeElements, MAX_INLINE_BYTES } from '../../core/elements.js';
import { allocateArray } from '../../core/meter.js';
import { Tensor } from '../../core/tensor.js';
import type { Lanes } from './lanes.js';
import type { Layout } from './layout.js';
import { LANE_BYTES } from './workspace.js';

const LEAST_COUNT = 16;
const MOST_BYTES = 2 ** 14;

/** Gives the tensors of some outputs, by their positions. */
export type SmallOutputs = (lanes: readonly Lanes[]) => (Tensor | undefined)[];

export function smallOutputsOf(outputs: Layout['outputs']): SmallOutputs | undefined {
  const positions = outputs.flatMap(({ dtype, span: { size } }, i) =>
    dtype === 'float32' && size * LANE_BYTES > MAX_INLINE_BYTES && size * LANE_BYTES <= MOST_BYTES ? [i] : [],
  );
  if (positions.length < LEAST_COUNT) return undefined;
  const total = positions.reduce((sum, i) => sum + outputs[i].span.size, 0);
  return (lanes) => {
    const { buffer } = allocateArray(Float32Array, total);
    const tensors = new Array<Tensor | undefined>(outputs.length);
    let byteOffset = 0;
    for (const i of positions) {
      const floats = new Float32Array(buffer, byteOffset, lanes[i].length);
      floats.set(lanes[i].floats);
      byteOffset += floats.byteLength;
      chargeElements('float32', 0);
      tensors[i] = Tensor.wrap('float32', outputs[i].shape, floats);
    }
    return tensors;
  };
}
