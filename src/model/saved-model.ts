import { arrayClassOf, byteWidthOf } from '../core/dtype.js';
import { overLimit, type Limits } from '../core/limits.js';
import { recordOf } from '../core/records.js';
import { multiplyDims, type TensorSpec } from '../core/shape.js';
import { locate, notFound, unimplemented } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { fromStrings } from '../core/values.js';
import { checkOptions } from '../core/options.js';
import type { Variable } from '../eager/variable.js';
import { CheckpointReader } from '../formats/checkpoint/reader.js';
import { indexPath } from '../formats/checkpoint/v2-reader.js';
import { refuseLfsPointer } from '../formats/identify.js';
import type { Operation } from '../graph/operation.js';
import { lendCheckpoint } from '../ops/io/checkpoints.js';
import { headOf, missingFile, withOpenFile, type FileSystem } from '../platform/file-system.js';
import type { Place } from '../platform/place.js';
import type { Session } from '../session/session.js';
import type { TargetOptions } from '../session/target.js';
import { arriveAt } from './arrival.js';
import { Companions } from './companions.js';
import { DifferentiableModel } from './differentiable.js';
import type { FoundModel } from './find.js';
import { createFunctions, type ModelFunction } from './functions.js';
import { finishLoad, LOAD_OPTIONS, runRestore, sessionFor, type LoadOptions } from './load.js';
import { restorePlainly } from './plain-restore.js';
import { saveLoadedModel, type SaveOptions } from './save.js';
import { signatureLayouts } from './signature-def.js';
import { createSignature, type Signature, type SignaturePlan } from './signature.js';
import { checkpointPrefixOf, readModelSource, type ModelSource } from './source.js';
import { variableNodesOf, variableOf, variablesUsedBy, type VariableNode } from './variables.js';

export interface SavedModelOptions extends LoadOptions {
  /** Chooses the MetaGraph. By default it is the only one, or else the one tagged `serve`. */
  readonly tags?: readonly string[];
}

/** A loaded SavedModel. It keeps its checkpoint's files open, and reads each weight when that is first used. */
export class SavedModel<Signatures = Record<string, Signature>> implements Disposable {
  readonly signatures: Readonly<Signatures>;
  /** The session in which the signatures run. */
  readonly session: Session;
  /** @internal */
  readonly source: ModelSource;
  /** @internal */
  readonly checkpoint: CheckpointReader | undefined;
  readonly #files: FileSystem;
  readonly #companions: Companions;
  readonly #differentiable: DifferentiableModel;
  #variables: Map<VariableNode, Variable> | undefined;
  #functions: Record<string, ModelFunction> | undefined;

  /** @internal */
  constructor(source: ModelSource, session: Session, checkpoint: CheckpointReader | undefined, files: FileSystem) {
    this.source = source;
    this.session = session;
    this.checkpoint = checkpoint;
    let byOperation: Map<Operation, Variable> | undefined;
    this.#differentiable = new DifferentiableModel(
      session,
      (operation) =>
        (byOperation ??= new Map(
          [...this.#variablesByNode()].map(([node, variable]) => [node.operation, variable]),
        )).get(operation),
      source,
    );
    const usedBy = (plan: SignaturePlan): Variable[] => {
      const variables = this.#variablesByNode();
      return variablesUsedBy(source.graph, plan, [...variables.keys()]).map((node) => variables.get(node)!);
    };
    const signatures = signatureLayouts(source.metaGraph).map(
      (layout) => [layout.name, createSignature(session, layout, usedBy, this.#differentiable)] as const,
    );
    this.signatures = Object.freeze(recordOf(signatures)) as Signatures;
    this.#files = files;
    this.#companions = new Companions(files, source.home.path);
  }

  /** Every variable. A signature's `variables` are the ones that it uses. */
  get variables(): Variable[] {
    return [...this.#variablesByNode().values()];
  }

  /** The `tf.function`s of the saved Python objects, by dotted path. */
  get functions(): Readonly<Record<string, ModelFunction>> {
    return (this.#functions ??= createFunctions(this.source, this.#differentiable));
  }

  /** Writes the model with its current weights and tables. If that is cut short, an earlier save stays whole. */
  async save(folder: string | URL, options: SaveOptions = {}): Promise<void> {
    saveLoadedModel(this, this.#files, this.#companions, folder, options);
  }

  /** Frees the weights and closes the files. Earlier results stay valid. */
  close(): void {
    this.session.close();
    this.checkpoint?.close();
    this.#companions.close();
  }

  [Symbol.dispose](): void {
    this.close();
  }

  #variablesByNode(): Map<VariableNode, Variable> {
    return (this.#variables ??= new Map(
      variableNodesOf(this.source).map((node) => [node, variableOf(node, this.session.resources)]),
    ));
  }
}

/** Undefined for a model that has nothing to restore. */
export function openVariables(source: ModelSource, files: FileSystem): CheckpointReader | undefined {
  const { home, metaGraph, graph } = source;
  const prefix = checkpointPrefixOf(home);
  if (!metaGraph.saverDef?.restoreOpName) return undefined;
  if (files.exists(indexPath(prefix))) return new CheckpointReader(files, prefix);
  const hasState =
    variableNodesOf(source).length || graph.operations.some(({ type }) => /^Mutable\w*HashTable/.test(type));
  if (hasState) throw notFound(`${indexPath(prefix)} is missing: the model's variables are not there`);
  return undefined;
}

/** A pointer in a vocabulary's place would otherwise be read as three words. */
export function checkAssets({ assets }: ModelSource, files: FileSystem): void {
  for (const { path } of assets) {
    const kind = files.kindOf(path);
    if (!kind) throw missingFile(path);
    if (kind === 'file') refuseLfsPointer(withOpenFile(files, path, headOf), path);
  }
}

function initialize(session: Session, target: string, feeds: Readonly<Record<string, Tensor>>): void {
  try {
    session.runOnHost({ feeds, targets: [target] });
  } catch (error) {
    throw locate(error, 'cannot initialize the model');
  }
}

const bytesOfAll = (specs: readonly TensorSpec[]): number =>
  specs.reduce(
    (sum, { dtype, shape }) => sum + (arrayClassOf(dtype) ? byteWidthOf(dtype) : 0) * Math.max(0, multiplyDims(shape)),
    0,
  );

/** Weights are read on first use, but a signature whose weights cannot fit is better refused at once. */
function checkWeights({ checkpoint, signatures }: SavedModel, limits: Limits): void {
  if (!checkpoint || checkpoint.fileBytes <= limits.memoryBytes) return;
  for (const [name, { variables }] of Object.entries(signatures)) {
    const bytes = bytesOfAll(variables);
    if (bytes > limits.memoryBytes)
      throw overLimit(`the weights of '${name}' take ${bytes} bytes`, 'memoryBytes', limits);
  }
}

export function startSavedModel<Signatures = Record<string, Signature>>(
  file: FoundModel,
  options: SavedModelOptions,
): SavedModel<Signatures> {
  const source = readModelSource(file, options.tags);
  const { graph, metaGraph, home, assets, initOp } = source;
  const { session, files } = sessionFor(graph, file, options);
  let reader: CheckpointReader | undefined;
  let model: SavedModel<Signatures> | undefined;
  try {
    file.meter.during(() => checkAssets(source, files));
    const feeds = recordOf(assets.map(({ tensor, path }) => [tensor, fromStrings([], [path])]));
    const prefix = checkpointPrefixOf(home);
    reader = file.meter.retaining(() => openVariables(source, files));
    if (reader && !file.meter.retaining(() => restorePlainly(source, reader!, session.resources)))
      lendCheckpoint(files, { prefix, reader, defer: true }, () =>
        runRestore(session, metaGraph.saverDef!, prefix, feeds),
      );
    if (initOp) initialize(session, initOp, feeds);
    model = file.meter.during(() => new SavedModel<Signatures>(source, session, reader, files));
    checkWeights(model as SavedModel, file.meter.limits);
    return finishLoad(file, model);
  } catch (error) {
    model?.close();
    session.close();
    reader?.close();
    throw error;
  }
}

/** Loads a SavedModel from its folder, its `saved_model.pb`, a folder of numbered versions, or an archive. */
export async function loadSavedModel<Signatures = Record<string, Signature>>(
  place: Place,
  options: SavedModelOptions = {},
): Promise<SavedModel<Signatures>> {
  if ((options as TargetOptions | null)?.target)
    throw unimplemented('a SavedModel runs in this process; a target is for a Session or loadMetaGraph');
  checkOptions('loadSavedModel', options, { ...LOAD_OPTIONS, tags: 'object' });
  return startSavedModel(await arriveAt(place, 'SavedModel', options), options);
}
