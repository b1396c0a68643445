import { failedPrecondition } from '../core/status.js';
import type { VariableCell } from './variable-cell.js';

/**
 * Holds the locks of some variables. Kernels run one at a time, so a lock can only be contested by an op that its
 * holder calls. That op would wait for ever, and fails instead.
 */
export class VariableLock implements Disposable {
  #cells: VariableCell[] = [];

  /** @internal */
  constructor(cells: readonly VariableCell[], exclusive: boolean) {
    for (const cell of [...new Set(cells)].sort((a, b) => a.rank - b.rank)) {
      if (exclusive ? cell.lockHolders !== 0 : cell.lockHolders < 0) {
        this.close();
        throw failedPrecondition(`variable '${cell.name}' is locked by a kernel that is still running`);
      }
      cell.lockHolders = exclusive ? -1 : cell.lockHolders + 1;
      this.#cells.push(cell);
    }
  }

  /** Releases the locks. A second call does nothing. */
  close(): void {
    for (const cell of this.#cells) cell.lockHolders = Math.max(0, cell.lockHolders - 1);
    this.#cells = [];
  }

  [Symbol.dispose](): void {
    this.close();
  }
}
