/** Alike findings have the same first line, but for its numbers, shapes and quoted text. */
const kindOf = (finding) =>
  finding
    .split('\n', 1)[0]
    .replace(/'[^']*'|"[^"]*"|\[[^\]]*\]/g, '_')
    .replace(/-?\b\d[\d.e+]*/g, '#');

/** Counts outcomes by target, and groups findings. */
export class Tally {
  #counts = new Map();
  groups = new Map();

  /** Says whether the case is the first finding of its kind. */
  add(target, { seed, outcome, finding }) {
    const key = `${target}\t${finding === undefined ? outcome : 'FINDING'}`;
    this.#counts.set(key, (this.#counts.get(key) ?? 0) + 1);
    if (finding === undefined) return false;
    const kind = `${target}: ${kindOf(finding)}`;
    if (!this.groups.has(kind)) this.groups.set(kind, { count: 0, replay: `${target}:${seed}` });
    return ++this.groups.get(kind).count === 1;
  }

  toString() {
    const rows = [...this.#counts].sort(([a], [b]) => (a < b ? -1 : 1)).map(([key, n]) => [...key.split('\t'), n]);
    const table = [['target', 'outcome', 'cases'], ...rows, ['all', '', rows.reduce((sum, row) => sum + row[2], 0)]];
    const width = (column) => Math.max(...table.map((row) => String(row[column]).length));
    return [
      ...[...this.groups].map(([kind, { count, replay }]) => `${count} x ${kind} (--replay ${replay})`),
      '',
      ...table.map(([a, b, c]) => `${a.padEnd(width(0))}  ${b.padEnd(width(1))}  ${String(c).padStart(width(2))}`),
      '',
      `kinds of finding: ${this.groups.size}`,
    ].join('\n');
  }
}
