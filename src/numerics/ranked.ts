/** Adds an item to a list in which each item `outranks` none that follow it, before its equals. */
export function insertRanked<T>(list: T[], item: T, outranks: (a: T, b: T) => boolean): void {
  let low = 0;
  for (let high = list.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (outranks(item, list[middle])) low = middle + 1;
    else high = middle;
  }
  list.splice(low, 0, item);
}
