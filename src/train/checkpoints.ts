// A folder of V2 checkpoints. Its `checkpoint` file lists the whole ones, so replacing that file completes a save.
import { formatSpec, sameShape } from '../core/shape.js';
import { failedPrecondition, invalidArgument } from '../core/status.js';
import { encodeText } from '../core/text.js';
import { scalar } from '../core/values.js';
import type { Group } from '../distribute/mpi/group.js';
import { checkOptions } from '../core/options.js';
import { Variable } from '../eager/variable.js';
import { CheckpointReader } from '../formats/checkpoint/reader.js';
import type { SavedTensor } from '../formats/checkpoint/stored.js';
import { indexPath, shardPath } from '../formats/checkpoint/v2-reader.js';
import { writeV2 } from '../formats/checkpoint/v2-writer.js';
import { decodeMessageFile } from '../formats/message-file.js';
import { UniqueNames } from '../graph/names.js';
import { disk, isDraftName } from '../platform/disk.js';
import { baseName, joinPath } from '../platform/paths.js';
import { diskPathOf } from '../platform/place.js';
import { syncFolder } from '../platform/replace-folder.js';
import { createMessage, printText } from '../proto/codec.js';
import { positiveInteger, wholeNumber } from './checks.js';
import { Optimizer } from './optimizer.js';
import { checkGroup } from './replicas.js';

/** A variable, several, an optimizer, or what has variables: a network, a loaded model or a signature. */
export type Checkpointed = Variable | readonly Variable[] | Optimizer | { readonly variables: readonly Variable[] };

export interface CheckpointOptions {
  /** How many of the latest checkpoints stay. By default 5; `Infinity` keeps all. */
  readonly keep?: number;
  /** Every rank calls `save` and `restore`. Rank 0 alone uses the folder, and the others get what it restores. */
  readonly group?: Group;
}

const STATE_FILE = 'checkpoint';
const STEP_KEY = '_STEP';
/** Only files of such names are ever removed. */
const OWN_NAME = /^ckpt-\d+(-again)?$/;

function variablesOf(name: string, item: Checkpointed): readonly Variable[] {
  const list = item instanceof Optimizer ? item.state : Array.isArray(item) ? item : Object(item).variables;
  if (Array.isArray(list) && list.every((variable) => variable instanceof Variable)) return list;
  throw invalidArgument(`Checkpoints: '${name}' must be a network, a model, an optimizer or variables`);
}

/** A key is an item's name and then its variable's, with a number where that repeats. */
function keysOf(items: Readonly<Record<string, Checkpointed>>): Map<string, Variable> {
  const keys = new Map<string, Variable>();
  const unique = new UniqueNames((key) => keys.has(key) || key === STEP_KEY);
  for (const [name, item] of Object.entries(items)) {
    if (item instanceof Variable) keys.set(unique.from(name), item);
    else for (const variable of variablesOf(name, item)) keys.set(unique.from(`${name}/${variable.name}`), variable);
  }
  return keys;
}

/** Saves and restores the state of a training run. A process that dies in a save leaves the earlier ones whole. */
export class Checkpoints {
  readonly #folder: string;
  readonly #names: readonly string[];
  readonly #variables: ReadonlyMap<string, Variable>;
  readonly #keep: number;
  readonly #group: Group | undefined;

  constructor(folder: string | URL, items: Readonly<Record<string, Checkpointed>>, options: CheckpointOptions = {}) {
    checkOptions('Checkpoints', options, { keep: 'number', group: 'object' });
    if (typeof items !== 'object' || items === null || !Object.keys(items).length)
      throw invalidArgument('Checkpoints takes what to save by name, as in { net, adam }');
    const { keep = 5 } = options;
    this.#keep = keep === Infinity ? keep : positiveInteger(keep, 'Checkpoints: keep');
    this.#group = checkGroup('Checkpoints', options.group);
    this.#folder = diskPathOf(folder);
    this.#names = Object.keys(items);
    this.#variables = keysOf(items);
  }

  /** Saves the values as they are when it is called, and gives the checkpoint's prefix. */
  async save(step: number): Promise<string> {
    const name = `ckpt-${wholeNumber(step, 'the step')}`;
    const values = [...this.#variables].map(([key, variable]) => [key, variable.read()] as const);
    const saved = await Promise.all(values.map(async ([key, value]) => ({ name: key, tensor: await value.toHost() })));
    const tensors = [...saved, { name: STEP_KEY, tensor: scalar('int64', step) }];
    const write = (): string => {
      // Two files cannot be replaced at once, so a step that is saved again is first listed under another name.
      if (this.#listed().includes(name)) this.#commit(`${name}-again`, tensors, name);
      this.#commit(name, tensors, `${name}-again`);
      return joinPath(this.#folder, name);
    };
    return this.#group?.onFirst(['Checkpoints.save', `step ${step}`], write) ?? write();
  }

  /** Restores the latest checkpoint and gives its step, or gives 0 if there is none. On failure it changes nothing. */
  async restore(): Promise<number> {
    const group = this.#group;
    if (!group) return this.#read() ?? 0;
    const [description, variables] = [['Checkpoints.restore'] as const, [...this.#variables.values()]];
    group.agreeOn(description, variables);
    const step = group.onFirst(description, () => this.#read());
    if (step !== undefined) group.copyFirst(description, variables);
    return step ?? 0;
  }

  #read(): number | undefined {
    const latest = this.#listed().at(-1);
    if (latest === undefined) return undefined;
    const prefix = joinPath(this.#folder, latest);
    const reader = new CheckpointReader(disk, prefix);
    try {
      this.#checkFit(reader, prefix);
      const step = Number(reader.tensor(STEP_KEY).toJS());
      const values = [...this.#variables].map(([key, variable]) => [variable, reader.tensor(key)] as const);
      for (const [variable, value] of values) variable.assign(value);
      return step;
    } finally {
      reader.close();
    }
  }

  /** Whole items of the checkpoint may go unused, such as the optimizer when only the network is wanted. */
  #checkFit(reader: CheckpointReader, prefix: string): void {
    const misfit = (reason: string): Error => failedPrecondition(`${prefix} is from another model: ${reason}`);
    const stored = new Set(reader.keys());
    for (const [key, variable] of this.#variables) {
      if (!stored.has(key)) throw misfit(`it has no '${key}'`);
      const spec = reader.spec(key);
      if (spec.dtype !== variable.dtype || !sameShape(spec.shape, variable.shape))
        throw misfit(`its '${key}' is ${formatSpec(spec)}, not ${formatSpec(variable)}`);
    }
    for (const key of stored) {
      if (!this.#variables.has(key) && this.#names.some((name) => key.startsWith(`${name}/`)))
        throw misfit(`its '${key}' belongs to no variable`);
    }
  }

  /** Oldest first. Names are looked for in this folder, as folders get moved. */
  #listed(): string[] {
    const path = joinPath(this.#folder, STATE_FILE);
    if (!disk.exists(path)) return [];
    const state = decodeMessageFile('CheckpointState', disk.readFile(path), path);
    const latest = baseName(state.modelCheckpointPath);
    const earlier = state.allModelCheckpointPaths.map(baseName).filter((name) => name !== latest);
    return latest ? [...earlier, latest] : earlier;
  }

  #commit(name: string, tensors: readonly SavedTensor[], superseded: string): void {
    const folder = this.#folder;
    const before = this.#listed();
    const kept = [...before.filter((other) => other !== superseded && other !== name), name].slice(-this.#keep);
    const state = createMessage('CheckpointState', { modelCheckpointPath: name, allModelCheckpointPaths: kept });
    for (const entry of disk.exists(folder) ? disk.list(folder) : [])
      if (isDraftName(entry)) disk.remove(joinPath(folder, entry));
    try {
      writeV2(disk, joinPath(folder, name), tensors);
      syncFolder(folder);
      disk.writeFile(joinPath(folder, STATE_FILE), encodeText(printText('CheckpointState', state)));
    } catch (error) {
      if (!before.includes(name)) this.#remove(name);
      throw error;
    }
    syncFolder(folder);
    for (const old of before) if (!kept.includes(old) && OWN_NAME.test(old)) this.#remove(old);
  }

  #remove(name: string): void {
    const prefix = joinPath(this.#folder, name);
    for (const path of [indexPath(prefix), shardPath(prefix, 0, 1)]) if (disk.exists(path)) disk.remove(path);
  }
}
