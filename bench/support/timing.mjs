export const median = (values) => Float64Array.from(values).sort()[values.length >> 1];
export const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
export const geometricMean = (values) => Math.exp(mean(values.map(Math.log)));

/** The milliseconds of each call, until both `ms` and `calls` are reached. `call` is given its number. */
export function timeCalls(call, { ms = 0, calls = 5 }) {
  const times = [];
  for (const end = performance.now() + ms; times.length < calls || performance.now() < end;) {
    const start = performance.now();
    call(times.length);
    times.push(performance.now() - start);
  }
  return times;
}

/** The median milliseconds of a call, after a third as long of warming up. */
export function warmMedian(call, seconds) {
  timeCalls(call, { ms: (1000 * seconds) / 3, calls: 2 });
  return median(timeCalls(call, { ms: 1000 * seconds }));
}

/** The results of each of `measurers`. They take turns, so that a busy spell of the host slows them all. */
export async function inTurns(measurers, turns) {
  const results = measurers.map(() => []);
  for (let turn = 0; turn < turns; turn++)
    for (const [i, measure] of measurers.entries()) results[i].push(await measure());
  return results;
}
