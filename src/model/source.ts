// A SavedModel as it lies in its files, before anything has run.
import { dataLoss, invalidArgument, locate, notFound } from '../core/status.js';
import { decodeMessageFile } from '../formats/message-file.js';
import { Graph } from '../graph/graph.js';
import { isAbsolute, joinPath } from '../platform/paths.js';
import { homeOf, type Home } from '../platform/sandbox.js';
import { decodeMessage } from '../proto/codec.js';
import type { AssetFileDef, GraphDef, MetaGraphDef } from '../proto/generated/messages.js';
import { readWhole, type FoundModel } from './find.js';
import { ObjectGraph } from './object-graph.js';
import { INIT_SIGNATURE } from './signature-def.js';

export interface Asset {
  /** The tensor that is fed the path. */
  readonly tensor: string;
  readonly path: string;
}

export interface ModelSource {
  readonly home: Home;
  /** All of `saved_model.pb`, or of its text form. */
  readonly bytes: Uint8Array;
  readonly metaGraph: MetaGraphDef;
  /** The tags of each MetaGraph in the file. */
  readonly tagSets: readonly (readonly string[])[];
  readonly graph: Graph;
  readonly objectGraph: ObjectGraph;
  readonly assets: readonly Asset[];
  /** What fills the tables once the variables are restored. */
  readonly initOp: string | undefined;
}

export function graphOf(graphDef: GraphDef | undefined, path: string): Graph {
  if (!graphDef?.node.length) throw dataLoss(`${path} holds no graph: it has no nodes`);
  try {
    return Graph.fromProto(graphDef);
  } catch (error) {
    throw locate(error, path);
  }
}

const tagsOf = (metaGraph: MetaGraphDef): string[] => metaGraph.metaInfoDef?.tags ?? [];

/** Without `tags`: the only MetaGraph, or else the one tagged `serve`. */
function chooseMetaGraph(
  all: readonly MetaGraphDef[],
  tags: readonly string[] | undefined,
  path: string,
): MetaGraphDef {
  if (!all.length) throw dataLoss(`${path} is truncated, or is not a SavedModel: it holds no MetaGraph`);
  if (tags && !(Array.isArray(tags) && tags.every((tag) => typeof tag === 'string')))
    throw invalidArgument("tags must be an array of strings, such as ['serve']");
  if (!tags && all.length === 1) return all[0];
  const format = (names: readonly string[]): string => `[${[...new Set(names)].sort().join(', ')}]`;
  const wanted = format(tags ?? ['serve']);
  const chosen = all.find((metaGraph) => format(tagsOf(metaGraph)) === wanted);
  if (chosen) return chosen;
  throw notFound(`${path} has no MetaGraph with the tags ${wanted}; it has ${all.map(tagsOf).map(format).join(', ')}`);
}

export function assetDefsOf({ assetFileDef, collectionDef }: MetaGraphDef): AssetFileDef[] {
  const collected = collectionDef.saved_model_assets?.kind;
  if (assetFileDef.length || collected?.case !== 'anyList') return assetFileDef;
  return collected.value.value.map(({ value }) => decodeMessage('AssetFileDef', value, 'DATA_LOSS'));
}

function initOpOf({ signatureDef, collectionDef }: MetaGraphDef): string | undefined {
  const declared = signatureDef[INIT_SIGNATURE]?.outputs[INIT_SIGNATURE]?.encoding;
  if (declared?.case === 'name') return declared.value;
  const collected = (collectionDef.saved_model_main_op ?? collectionDef.legacy_init_op)?.kind;
  return collected?.case === 'nodeList' ? collected.value.value[0] : undefined;
}

export const checkpointPrefixOf = ({ path }: Home): string => joinPath(path, 'variables', 'variables');

export const readModelSource = (file: FoundModel, tags?: readonly string[]): ModelSource =>
  file.meter.retaining(() => sourceOf(file, tags));

function sourceOf(file: FoundModel, tags: readonly string[] | undefined): ModelSource {
  const bytes = readWhole(file);
  const { metaGraphs } = decodeMessageFile('SavedModel', bytes, file.path);
  const metaGraph = chooseMetaGraph(metaGraphs, tags, file.path);
  const graph = graphOf(metaGraph.graphDef, file.path);
  const home = homeOf(file);
  const assets = assetDefsOf(metaGraph).map(({ tensorInfo, filename }) => ({
    tensor: tensorInfo?.encoding.case === 'name' ? tensorInfo.encoding.value : '',
    path: isAbsolute(filename) ? filename : joinPath(home.path, 'assets', filename),
  }));
  const objectGraph = new ObjectGraph(metaGraph, graph);
  return {
    home,
    bytes,
    metaGraph,
    tagSets: metaGraphs.map(tagsOf),
    graph,
    objectGraph,
    assets,
    initOp: initOpOf(metaGraph),
  };
}
