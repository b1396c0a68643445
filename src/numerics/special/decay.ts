const [STEPS_IN_UNIT, TABLE_END] = [64, 40];
const TABLE = new Float64Array(STEPS_IN_UNIT * TABLE_END).map((_, i) => Math.exp(-i / STEPS_IN_UNIT));

/** `exp(-x)` for an `x` that is not negative, within a few last places, in half the time of `Math.exp`. */
export function decay(x: number): number {
  if (!(x < TABLE_END)) return Math.exp(-x);
  const step = (x * STEPS_IN_UNIT) | 0;
  const r = step / STEPS_IN_UNIT - x;
  return TABLE[step] * (1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720)))))));
}
