// From a command's MODEL and options to something that can be called.
import { recordOf } from '../core/records.js';
import { invalidArgument, notFound } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { isPlaceholder } from '../graph/control-flow.js';
import type { Graph } from '../graph/graph.js';
import type { Output } from '../graph/operation.js';
import { findEndpoints, findOutput, neededOperations } from '../graph/prune.js';
import { confirmKind, findModel, type FoundModel } from '../model/find.js';
import { finishLoad, readGraph, sessionFor, startMetaGraph, type LoadOptions } from '../model/load.js';
import { startSavedModel, type SavedModel } from '../model/saved-model.js';
import type { SignaturePort } from '../model/signature-def.js';
import { createSignature, type Signature, type SignatureInputs } from '../model/signature.js';
import { isVariableOp } from '../model/variables.js';
import { indexPath } from '../formats/checkpoint/v2-reader.js';
import { locationOf, type Location } from '../platform/place.js';
import { loadPlugin } from '../runtime/devices/plugin.js';
import type { Session } from '../session/session.js';
import { inputOf, UNNAMED } from './tensor-files.js';

export interface ModelOptions {
  readonly tags?: string[];
  readonly plugin?: string[];
}

export interface CallOptions extends ModelOptions {
  readonly signature?: string;
  readonly fetch?: string[];
  readonly target?: string[];
  readonly checkpoint?: string;
  readonly allowRead?: string[];
  readonly allowWrite?: string[];
}

export interface OpenModel {
  readonly signature: Signature;
  close(): void;
}

/** More loose ends than this make a guess at a graph's outputs worthless. */
const MAX_GUESSED_OUTPUTS = 16;

export async function locateModel(path: string, { plugin = [] }: ModelOptions): Promise<FoundModel> {
  for (const module of plugin) await loadPlugin(module);
  return findModel(path);
}

export function requireSignatures(found: FoundModel): void {
  if (found.kind === 'SavedModel') return;
  confirmKind(found);
  throw invalidArgument(`${found.path} is a ${found.kind}, which has no signatures`);
}

/** The tensors that nothing in the graph reads. */
export function looseEnds(graph: Graph): Output[] {
  return graph.operations
    .filter(({ inputs, controlOutputs, op }) => inputs.length && !controlOutputs.length && op?.outputs.length !== 0)
    .filter(({ outputs }) => outputs.every(({ consumers }) => !consumers.length))
    .map((operation) => operation.output(0));
}

/** Only a frozen graph's outputs are guessed: the loose ends of any other may train or save. */
function guessedOutputs(graph: Graph): Output[] {
  const ends = graph.operations.some(isVariableOp) ? [] : looseEnds(graph);
  return ends.length > MAX_GUESSED_OUTPUTS ? [] : ends;
}

export function defaultSignatureName(names: readonly string[]): string | undefined {
  return names.length === 1 ? names[0] : names.find((name) => name === 'serving_default');
}

export function chooseSignatureName(names: readonly string[], wanted: string | undefined): string {
  const name = wanted ?? defaultSignatureName(names);
  if (name !== undefined && names.includes(name)) return name;
  if (!names.length)
    throw notFound(
      "the model has no signatures: name tensors with --fetch, or call model.functions from code ('millrace inspect' lists them)",
    );
  if (wanted === undefined) throw invalidArgument(`choose a signature with --signature: ${names.join(', ')}`);
  throw notFound(`the model has no signature '${wanted}'; it has ${names.join(', ')}`);
}

/** A signature for `--fetch`: it takes the tensors that are given, and the placeholders that are still needed. */
function fetchSignature(
  session: Session,
  inputNames: readonly string[],
  { fetch, target: targets = [] }: CallOptions,
): Signature {
  const { graph } = session;
  const fetches = fetch ?? (targets.length ? [] : guessedOutputs(graph).map(({ name }) => name));
  if (!fetches.length && !targets.length)
    throw invalidArgument("name the tensors to compute with --fetch ('millrace inspect' shows the graph's loose ends)");
  const portOf = (key: string, what: string): SignaturePort => {
    const output = findOutput(graph, key, what);
    const shape = isPlaceholder(output.operation.type) ? output.shape : null;
    // Where an op is unknown, the run says so.
    return { key, tensor: output.name, spec: { dtype: output.knownDType ?? 'variant', shape } };
  };
  const given = inputNames.filter((name) => name !== UNNAMED).map((name) => portOf(name, 'feed'));
  const outputs = fetches.map((name) => portOf(name, 'fetch'));
  const endpoints = {
    feeds: given.map(({ tensor }) => findOutput(graph, tensor, 'feed')),
    fetches: outputs.map(({ tensor }) => findOutput(graph, tensor, 'fetch')),
    targets: targets.length ? findEndpoints(graph, { targets }).targets : [],
  };
  const unfed = neededOperations(endpoints)
    .filter(({ type }) => isPlaceholder(type))
    .map(({ name }) => portOf(`${name}:0`, 'feed'));
  return createSignature(session, { name: '', inputs: [...given, ...unfed], outputs, targets }, () => []);
}

/** The checkpoint that a saver wrote together with a `.meta` file. */
export function checkpointBeside({ files, path }: Location): Location | undefined {
  const prefix = path.replace(/\.meta[.a-z]*$/i, '');
  return files.exists(indexPath(prefix)) || files.kindOf(prefix) === 'file' ? { files, path: prefix } : undefined;
}

async function start(found: FoundModel, options: CallOptions): Promise<{ session: Session; model?: SavedModel }> {
  const { tags, checkpoint, allowRead: read, allowWrite: write } = options;
  const load: LoadOptions = { allow: { read, write } };
  if (checkpoint && found.kind !== 'MetaGraph')
    throw invalidArgument(`--checkpoint is for a MetaGraph, but ${found.path} is a ${found.kind}`);
  switch (found.kind) {
    case 'SavedModel': {
      const model = startSavedModel(found, { ...load, tags });
      return { session: model.session, model };
    }
    case 'GraphDef':
      return finishLoad(found, sessionFor(readGraph(found), found, load));
    case 'MetaGraph':
      return {
        session: await startMetaGraph(found, checkpoint ? locationOf(checkpoint) : checkpointBeside(found), load),
      };
    case 'checkpoint':
      throw invalidArgument(
        `${found.path} is a checkpoint, which holds weights but no graph: run its .meta file, or ask for a SavedModel`,
      );
  }
}

/** `inputNames` are the names of the values that will be passed. */
export async function openModel(path: string, inputNames: readonly string[], options: CallOptions): Promise<OpenModel> {
  const found = await locateModel(path, options);
  if (options.signature !== undefined) requireSignatures(found);
  const { session, model } = await start(found, options);
  const close = (): void => (model ?? session).close();
  try {
    if (!model || options.fetch || options.target)
      return { signature: fetchSignature(session, inputNames, options), close };
    return {
      signature: model.signatures[chooseSignatureName(Object.keys(model.signatures), options.signature)],
      close,
    };
  } catch (error) {
    close();
    throw error;
  }
}

/** Gives values from a file the dtypes of the signature's inputs. One without a name goes to the only input. */
export function inputsFor({ inputs }: Signature, values: ReadonlyMap<string, unknown>): SignatureInputs {
  const names = Object.keys(inputs);
  if (values.has(UNNAMED) && names.length !== 1)
    throw invalidArgument(
      `the inputs file holds one value without a name, but the inputs are: ${names.join(', ') || 'none'}`,
    );
  return recordOf(
    [...values].map(([given, value]) => {
      const name = given === UNNAMED ? names[0] : given;
      return [name, name in inputs ? inputOf(value, inputs[name].dtype) : (value as Tensor)];
    }),
  );
}
