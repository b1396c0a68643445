// Where the time of a call goes, by kind of step.
import type { StepRecord } from '../runtime/body-call.js';
import { bold, dim, rounded, table, wrapped } from './text.js';

/** Times and counts are for one call. */
export interface ProfileRow {
  readonly kind: string;
  readonly compiled: boolean;
  readonly ms: number;
  readonly share: number;
  readonly count: number;
  /** Null where the steps count no arithmetic. */
  readonly gflops: number | null;
  /** `gflops` as a part of the machine's peak. */
  readonly peakShare: number | null;
  /** Why the steps ran on the plain path. */
  readonly reason?: string;
}

interface Sum extends Pick<ProfileRow, 'kind' | 'compiled' | 'reason'> {
  ms: number;
  count: number;
  flops: number;
}

const BAR_WIDTH = 20;
/** A chain is named after all its kernels, so its name may take several lines. */
const NAME_WIDTH = 70;

export class Profiler {
  readonly #sums = new Map<string, Sum>();

  /** `peakGflops` is undefined on the plain back end. */
  constructor(readonly peakGflops: number | undefined) {}

  readonly observe = ({ kind, compiled, reason, durationMs, flops = 0 }: StepRecord): void => {
    const key = `${compiled} ${kind} ${reason}`;
    const sum = this.#sums.get(key) ?? { kind, compiled, reason, ms: 0, count: 0, flops: 0 };
    this.#sums.set(key, sum);
    sum.ms += durationMs;
    sum.flops += flops;
    sum.count++;
  };

  /** The slowest first. */
  rows(calls: number): ProfileRow[] {
    const sums = [...this.#sums.values()].sort((a, b) => b.ms - a.ms);
    const total = sums.reduce((sum, { ms }) => sum + ms, 0);
    return sums.map(({ kind, compiled, reason, ms, count, flops }) => ({
      kind,
      compiled,
      ms: ms / calls,
      share: total && ms / total,
      count: count / calls,
      gflops: flops && ms ? flops / ms / 1e6 : null,
      peakShare: flops && ms && this.peakGflops ? flops / ms / 1e6 / this.peakGflops : null,
      reason: compiled ? undefined : (reason ?? (this.peakGflops ? 'it is not compiled' : 'the back end is plain')),
    }));
  }
}

const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;
const times = (count: number): string => String(Number(count.toFixed(1)));

function formatPlain(plain: readonly ProfileRow[]): string[] {
  if (!plain.length) return ['Nothing ran on the plain path.'];
  const total = plain.reduce((sum, { share }) => sum + share, 0);
  return [
    `${bold('On the plain path')}  ${percent(total)} of the time`,
    ...table(
      plain.map(({ kind, count, reason }) => [kind, `×${times(count)}`, reason ?? '']),
      'lr',
    ),
  ];
}

export function formatProfile(rows: readonly ProfileRow[], peakGflops: number | undefined): string[][] {
  const cells = rows.flatMap(({ kind, compiled, ms, share, count, gflops, peakShare }) => {
    const [name, ...more] = wrapped(kind.split(', '), NAME_WIDTH);
    const figures = [
      compiled ? 'compiled' : 'plain',
      times(count),
      ms.toFixed(3),
      gflops === null ? '' : rounded(gflops),
      peakShare === null ? '' : percent(peakShare),
      percent(share),
      '█'.repeat(Math.round(share * BAR_WIDTH)),
    ];
    return [[name.trimStart(), ...figures], ...more.map((line) => [line])];
  });
  const [header, ...body] = table(
    [['step', 'path', 'count', 'ms', 'GFLOP/s', 'of peak', 'share'], ...cells],
    'llrrrrr',
  );
  const peak = peakGflops ? `  the peak, of a bare multiply-add loop, is ${rounded(peakGflops)} GFLOP/s` : '';
  return [[bold('Where one call goes') + peak, dim(header), ...body], formatPlain(rows.filter((row) => !row.compiled))];
}
