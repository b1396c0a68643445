// Shows outputs and times.
import type { Backend, OutputFacts, Timing } from '../jobs.js';
import { bar, byId, element, portLabel } from './dom.js';

const TOP_COUNT = 5;

/** A timing, or what there is to say in its place. */
export type Outcome = Timing | string;

/** Scores over classes read best as a ranking. */
function ranking({ port: [, { dtype, shape }], numbers }: OutputFacts): HTMLElement[] {
  if (!dtype.includes('float') || numbers.length < 2 || numbers.length !== shape?.at(-1)) return [];
  const best = [...numbers.keys()].sort((a, b) => numbers[b] - numbers[a]).slice(0, TOP_COUNT);
  const low = Math.min(0, numbers[best.at(-1)!]);
  const high = Math.max(1, numbers[best[0]]);
  return best.map((index) => {
    const value = element('span', '', numbers[index].toFixed(4));
    return element(
      'div',
      'rank',
      element('span', 'name', String(index)),
      bar((numbers[index] - low) / (high - low)),
      value,
    );
  });
}

export function showOutputs(outputs: readonly OutputFacts[] | undefined): void {
  const shown = outputs?.map((output) =>
    element(
      'div',
      'output',
      element('div', '', ...portLabel(output.port)),
      ...ranking(output),
      element('pre', '', output.text),
    ),
  );
  byId('outputs').replaceChildren(...(shown ?? [element('p', 'quiet', 'Nothing has run yet.')]));
}

const milliseconds = (ms: number): string =>
  `${ms >= 100 ? Math.round(ms).toLocaleString('en') : ms.toPrecision(3)} ms`;

export function showTimes(outcomes: ReadonlyMap<Backend, Outcome>): void {
  const slowest = Math.max(
    ...[...outcomes.values()].map((outcome) => (typeof outcome === 'string' ? 0 : outcome.medianMs)),
  );
  const rows = [...outcomes].map(([{ label }, outcome]) => {
    if (typeof outcome === 'string')
      return element('tr', '', element('th', '', label), element('td', 'quiet', outcome));
    const first = element('small', '', `first run ${milliseconds(outcome.firstMs)}`);
    const median = element('strong', '', milliseconds(outcome.medianMs));
    return element(
      'tr',
      '',
      element('th', '', label, first),
      element('td', '', median, bar(outcome.medianMs / slowest)),
    );
  });
  byId('times').replaceChildren(...rows);
}
