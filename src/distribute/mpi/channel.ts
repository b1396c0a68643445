// MPI hangs or aborts when ranks differ, so before any data moves each rank tells the others what it is about to do.
import { range } from '../../core/shape.js';
import { invalidArgument, StatusError } from '../../core/status.js';
import { decodeText, encodeText } from '../../core/text.js';
import { crc32c } from '../../formats/checksum.js';
import type { OpenMpi } from '../../platform/open-mpi.js';

/** The parts of a notice. */
const [INTENT, CHECKSUM, LENGTH, WEIGHT, FIELDS] = range(5);

enum Intent {
  Call,
  Close,
  Exit,
}

/** A call as the user wrote it, and then each thing that the ranks must have in common for it. */
export type Description = readonly [call: string, ...items: string[]];

/** Names the first thing in which a rank differs from rank 0. */
function disagreement(descriptions: readonly Description[]): StatusError {
  const [first] = descriptions;
  const rank = descriptions.findIndex((other) => other.join('\n') !== first.join('\n'));
  const other = descriptions[rank];
  const at = range(Math.max(first.length, other.length)).find((i) => first[i] !== other[i])!;
  if (!at) return invalidArgument(`the ranks disagree: rank 0 calls ${first[0]}, but rank ${rank} calls ${other[0]}`);
  const has = (description: Description): string => description[at] ?? 'no more';
  return invalidArgument(
    `the ranks disagree in ${first[0]}: rank 0 has ${has(first)}, but rank ${rank} has ${has(other)}`,
  );
}

/** This process's place in the job. All its groups share one. */
export class Channel {
  /** A notice from each rank. */
  readonly #notices: Float64Array;
  #isAwaited = false;
  #users = 0;
  #last: { readonly description: Description; readonly text: Uint8Array; readonly checksum: number } | undefined;
  /** Why no more calls can be made. All ranks learn it from the same notices. */
  #end: string | undefined;

  constructor(readonly mpi: OpenMpi) {
    this.#notices = new Float64Array(FIELDS * mpi.size);
    mpi.finalizeAtExit(() => {
      this.#post(Intent.Exit);
      this.#settle();
    });
  }

  acquire(): void {
    this.#users++;
  }

  /** It does not wait, since an error may be on its way up that the others would keep from being seen. */
  release(): void {
    if (!--this.#users) this.#post(Intent.Close);
  }

  /** Waits for every rank to make the same call, and gives the `weight` of each. Otherwise it fails on all of them. */
  agree(description: Description, weight = 0): number[] {
    if (this.#last?.description !== description) {
      const text = encodeText(JSON.stringify(description));
      this.#last = { description, text, checksum: crc32c(text) };
    }
    const { text, checksum } = this.#last;
    this.#post(Intent.Call, checksum, text.length, weight);
    this.#settle();
    if (this.#end) throw new StatusError('ABORTED', `${description[0]} needs every rank, but ${this.#end}`);
    if (this.#isUnanimous(CHECKSUM) && this.#isUnanimous(LENGTH)) return this.#column(WEIGHT);

    const lengths = this.#column(LENGTH);
    const own = new Uint8Array(Math.max(...lengths));
    const all = new Uint8Array(own.length * lengths.length);
    own.set(text);
    this.mpi.gather(own, all);
    const texts = lengths.map((length, rank) => decodeText(all.subarray(rank * own.length).subarray(0, length)));
    throw disagreement(texts.map((json) => JSON.parse(json) as Description));
  }

  #isUnanimous(field: number): boolean {
    const notices = this.#notices;
    for (let i = field; i < notices.length; i += FIELDS) if (notices[i] !== notices[field]) return false;
    return true;
  }

  #column(field: number): number[] {
    return range(this.mpi.size).map((rank) => this.#notices[rank * FIELDS + field]);
  }

  #post(...notice: number[]): void {
    this.#settle();
    if (this.#end) return;
    this.#notices.set(notice, this.mpi.rank * FIELDS);
    this.mpi.startGather(this.#notices);
    this.#isAwaited = true;
  }

  /** Ranks that all closed their groups may join again. */
  #settle(): void {
    if (!this.#isAwaited) return;
    this.#isAwaited = false;
    this.mpi.finishGather();
    if (this.#isUnanimous(INTENT) && this.#notices[INTENT] !== Intent.Exit) return;
    const intents: Intent[] = this.#column(INTENT);
    if (intents.includes(Intent.Exit)) this.#end = `rank ${intents.indexOf(Intent.Exit)} has exited`;
    else this.#end = `rank ${intents.indexOf(Intent.Close)} has closed its group`;
  }
}
