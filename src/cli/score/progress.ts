// A progress bar, for a terminal only.
import { count } from '../text.js';

export type Terminal = Pick<NodeJS.WriteStream, 'isTTY' | 'columns' | 'write'>;

const REDRAW_MS = 100;
const BAR_WIDTH = 30;
const CLEAR_LINE = '\r\x1b[K';

export class Progress {
  rows = 0;
  /** The share of the file that has been read. */
  share = 0;
  readonly #start = performance.now();
  #drawnAt = -Infinity;

  constructor(private readonly terminal: Terminal) {}

  advance(rows: number): void {
    this.rows += rows;
    const now = performance.now();
    if (!this.terminal.isTTY || now - this.#drawnAt < REDRAW_MS) return;
    this.#drawnAt = now;
    const bar = '#'.repeat(Math.round(this.share * BAR_WIDTH)).padEnd(BAR_WIDTH, '-');
    const secondsLeft = Math.ceil(((now - this.#start) / 1000) * (1 / this.share - 1));
    const left = this.share ? `, ${count(secondsLeft, 'second')} left` : '';
    const line = `[${bar}] ${Math.floor(100 * this.share)}%  ${count(this.rows, 'row')}${left}`;
    this.terminal.write(CLEAR_LINE + line.slice(0, (this.terminal.columns || 80) - 1));
  }

  clear(): void {
    if (this.terminal.isTTY) this.terminal.write(CLEAR_LINE);
  }
}
