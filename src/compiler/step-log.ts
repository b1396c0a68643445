// With MILLRACE_DEBUG at 3, says how near each generated kernel comes to the machine's peak.
import type { Backend } from '../codegen/backend.js';
import { peakOf } from '../codegen/peak.js';
import { debugLog } from '../platform/debug.js';
import { settings } from '../platform/settings.js';
import type { ClusterNode, StepRecord } from '../runtime/body-call.js';

const LEVEL = 3;

function describe({ name, kind, durationMs, flops }: StepRecord, peak: number): string {
  const gflops = (flops ?? 0) / durationMs / 1e6;
  const rate = gflops ? `${gflops.toFixed(1)} GFLOP/s, ${((100 * gflops) / peak).toFixed(1)}% of peak` : 'only copies';
  return `${kind} took ${durationMs.toFixed(4)} ms, ${rate}, for ${name}`;
}

/** Logs a cluster's first run, which is cold, and its 10th, 100th and so on. */
export function withStepLog(run: ClusterNode['run'], backend: Backend): ClusterNode['run'] {
  if (settings().debug < LEVEL) return run;
  let runs = 0;
  return (inputs, environment, observe) => {
    if (!Number.isInteger(Math.log10(++runs))) return run(inputs, environment, observe);
    const peak = peakOf(backend);
    debugLog(LEVEL, () => `run ${runs} of a cluster; the peak is ${peak.toFixed(0)} GFLOP/s`);
    return run(inputs, environment, (record) => {
      debugLog(LEVEL, () => describe(record, peak));
      observe?.(record);
    });
  };
}
