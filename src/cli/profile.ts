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
}

const MAX_ROWS = 30;
const BAR_WIDTH = 20;

export class Profiler {
  readonly #sums = new Map<string, { kind: string; compiled: boolean; ms: number; count: number; flops: number }>();

  readonly observe = ({ kind, compiled, durationMs, flops = 0 }: StepRecord): void => {
    const key = `${compiled} ${kind}`;
    const sum = this.#sums.get(key) ?? { kind, compiled, ms: 0, count: 0, flops: 0 };
    this.#sums.set(key, sum);
    sum.ms += durationMs;
    sum.flops += flops;
    sum.count++;
  };

  /** The slowest first. */
  rows(calls: number): ProfileRow[] {
    const sums = [...this.#sums.values()].sort((a, b) => b.ms - a.ms);
    const total = sums.reduce((sum, { ms }) => sum + ms, 0);
    return sums.map(({ kind, compiled, ms, count, flops }) => ({
      kind,
      compiled,
      ms: ms / calls,
      share: total && ms / total,
      count: count / calls,
      gflops: flops && ms ? flops / ms / 1e6 : null,
    }));
  }
}

const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;
const times = (count: number): string => String(Number(count.toFixed(1)));
const sumOf = (rows: readonly ProfileRow[], field: 'ms' | 'share' | 'count'): number =>
  rows.reduce((sum, row) => sum + row[field], 0);

export function formatProfile(rows: readonly ProfileRow[]): string[][] {
  const cells = rows
    .slice(0, MAX_ROWS)
    .map(({ kind, compiled, ms, share, count, gflops }) => [
      kind,
      compiled ? 'compiled' : 'plain',
      times(count),
      ms.toFixed(3),
      gflops === null ? '' : rounded(gflops),
      percent(share),
      '█'.repeat(Math.round(share * BAR_WIDTH)),
    ]);
  const rest = rows.slice(MAX_ROWS);
  if (rest.length)
    cells.push([
      `(${rest.length} more)`,
      '',
      times(sumOf(rest, 'count')),
      sumOf(rest, 'ms').toFixed(3),
      '',
      percent(sumOf(rest, 'share')),
    ]);
  const [header, ...body] = table([['step', 'path', 'count', 'ms', 'GFLOP/s', 'share'], ...cells], 'llrrrr');
  const plain = rows.filter(({ compiled }) => !compiled);
  return [
    [bold('Where one call goes'), dim(header), ...body],
    plain.length
      ? [
          `${bold('On the plain path')}  ${percent(sumOf(plain, 'share'))} of the time`,
          ...wrapped(plain.map(({ kind, count }) => `${kind} ×${times(count)}`)),
        ]
      : ['Nothing ran on the plain path.'],
  ];
}
