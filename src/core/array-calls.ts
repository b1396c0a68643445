// What scripts/call-array-methods.mjs has the compiler's code call in the place of `array.map(f)` and the like.

const detached = (
  method: (...args: never[]) => unknown,
): ((array: readonly unknown[], ...args: unknown[]) => unknown) => Function.prototype.call.bind(method);

export const arrayEvery = detached(Array.prototype.every);
export const arrayFilter = detached(Array.prototype.filter);
export const arrayFind = detached(Array.prototype.find);
export const arrayFindIndex = detached(Array.prototype.findIndex);
export const arrayForEach = detached(Array.prototype.forEach);
export const arrayMap = detached(Array.prototype.map);
export const arrayReduce = detached(Array.prototype.reduce);
export const arraySome = detached(Array.prototype.some);

/** V8's own takes several times as long. The arrays must have no holes. */
export function arrayFlatMap<T>(
  array: readonly T[],
  f: (item: T, i: number, array: readonly T[]) => unknown,
): unknown[] {
  const flat: unknown[] = [];
  for (let i = 0; i < array.length; i++) {
    const part = f(array[i], i, array);
    if (Array.isArray(part)) for (let j = 0; j < part.length; j++) flat.push(part[j]);
    else flat.push(part);
  }
  return flat;
}
