import { HOST_DEVICE } from '../core/storage.js';
import { encodeMessage } from '../proto/codec.js';
import type { StepRecord } from '../runtime/body-call.js';

/** Clocks are too coarse for the digits that a double loses here to matter. */
const microsOf = (ms: number): bigint => BigInt(Math.round(ms * 1e3));

/** A binary `RunMetadata`, as TensorFlow's timeline tools read it. */
export function encodeRunMetadata(records: readonly StepRecord[]): Uint8Array {
  const nodeStats = records.map(({ name, kind, startMs, durationMs }) => {
    const allStartMicros = microsOf(performance.timeOrigin + startMs);
    const [micros, nanos] = [microsOf(durationMs), microsOf(durationMs * 1e3)];
    return {
      nodeName: name,
      timelineLabel: `${name} = ${kind}()`,
      allStartMicros,
      allStartNanos: allStartMicros * 1000n,
      opEndRelMicros: micros,
      allEndRelMicros: micros,
      opEndRelNanos: nanos,
      allEndRelNanos: nanos,
    };
  });
  const devices = records.map(({ device = HOST_DEVICE }) => device);
  const devStats = [...new Set([HOST_DEVICE, ...devices])].map((device) => ({
    device,
    nodeStats: nodeStats.filter((_, i) => devices[i] === device),
  }));
  return encodeMessage('RunMetadata', { stepStats: { devStats } });
}
