// Loading graphs, MetaGraphs and checkpoints, and what loading a SavedModel shares with them.
import { invalidArgument, locate, unimplemented } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { fromStrings } from '../core/values.js';
import { checkOptions } from '../eager/options.js';
import { CheckpointReader } from '../formats/checkpoint/reader.js';
import { decodeMessageFile } from '../formats/message-file.js';
import type { Graph } from '../graph/graph.js';
import { lendCheckpoint } from '../ops/io/checkpoints.js';
import type { FileSystem } from '../platform/file-system.js';
import { joinPath } from '../platform/paths.js';
import { remoteUrlOf, type Location, type Place } from '../platform/place.js';
import { Sandbox } from '../platform/sandbox.js';
import type { MetaGraphDef, SaverDef } from '../proto/generated/messages.js';
import type { SessionOptions } from '../session/options.js';
import { Session } from '../session/session.js';
import { isRemote, type TargetOptions } from '../session/target.js';
import { ARRIVAL_OPTIONS, arriveAt, arriving, type ArrivalOptions } from './arrival.js';
import { findModelAt, readWhole } from './find.js';
import { graphOf, homeOf } from './source.js';
import { recordOf } from './structure.js';

export type LoadOptions = Pick<SessionOptions, 'device' | 'allow'> & ArrivalOptions;

export interface MetaGraphOptions extends LoadOptions, TargetOptions {
  /** The checkpoint to restore. Where the MetaGraph is in a Map, a string is a name in that Map; beside a URL object, it is relative to that. */
  readonly checkpoint?: Place;
}

export const LOAD_OPTIONS = { device: 'string', allow: 'object', ...ARRIVAL_OPTIONS } as const;

export function readGraph(file: Location, fileBytes?: number): Graph {
  return graphOf(decodeMessageFile('GraphDef', readWhole(file, fileBytes), file.path), file.path);
}

export function readMetaGraph(file: Location, fileBytes?: number): { metaGraph: MetaGraphDef; graph: Graph } {
  const metaGraph = decodeMessageFile('MetaGraphDef', readWhole(file, fileBytes), file.path);
  return { metaGraph, graph: graphOf(metaGraph.graphDef, file.path) };
}

/** A session whose ops may read the folder of `file`. */
export function sessionFor(
  graph: Graph,
  file: Location,
  { device, limits, allow }: LoadOptions,
): { session: Session; files: FileSystem } {
  const files = new Sandbox(allow, homeOf(file));
  return { session: new Session(graph, { device, limits, files }), files };
}

/** Runs the saver's restore op, which also fills tables. */
export function runRestore(
  session: Session,
  saver: SaverDef,
  prefix: string,
  feeds: Readonly<Record<string, Tensor>> = {},
): void {
  const all = recordOf([...Object.entries(feeds), [saver.filenameTensorName, fromStrings([], [prefix])]]);
  try {
    session.runOnHost({ feeds: all, targets: [saver.restoreOpName] });
  } catch (error) {
    throw locate(error, 'cannot restore the variables');
  }
}

/** Reads a GraphDef, binary or text. */
export async function loadGraph(place: Place, options: ArrivalOptions = {}): Promise<Graph> {
  checkOptions('loadGraph', options, LOAD_OPTIONS);
  const fileBytes = options.limits?.fileBytes;
  return readGraph(await arriveAt(place, 'GraphDef', options), fileBytes);
}

/** Opens a checkpoint by its prefix, by any of its files, or by its folder or that of its SavedModel. */
export async function openCheckpoint(place: Place, options: ArrivalOptions = {}): Promise<CheckpointReader> {
  checkOptions('openCheckpoint', options, LOAD_OPTIONS);
  const { files, path } = await arriveAt(place, 'checkpoint', options);
  return new CheckpointReader(files, path);
}

export async function startMetaGraph(
  file: Location,
  checkpoint: Location | undefined,
  options: LoadOptions,
): Promise<Session> {
  const fileBytes = options.limits?.fileBytes;
  const { metaGraph, graph } = readMetaGraph(file, fileBytes);
  if (!checkpoint) return sessionFor(graph, file, options).session;
  const saver = metaGraph.saverDef;
  if (!saver?.restoreOpName) throw invalidArgument(`${file.path} has no saver, so it cannot restore a checkpoint`);
  const found = await findModelAt(checkpoint, { kind: 'checkpoint', fileBytes });
  const { session, files } = sessionFor(graph, file, options);
  let reader: CheckpointReader | undefined;
  try {
    reader = new CheckpointReader(found.files, found.path);
    lendCheckpoint(files, { prefix: found.path, reader, defer: false }, () => runRestore(session, saver, found.path));
    return session;
  } catch (error) {
    session.close();
    throw error;
  } finally {
    reader?.close();
  }
}

/**
 * Gives a session on the graph of a `.meta` file, with its variables restored from `options.checkpoint`. With a
 * `target`, its variables are those that the cluster has.
 */
export async function loadMetaGraph(place: Place, options: MetaGraphOptions = {}): Promise<Session> {
  const { checkpoint, target, tls, metadata, connectTimeoutMs, ...rest } = options ?? {};
  checkOptions('loadMetaGraph', rest, { ...LOAD_OPTIONS, checkpoint: 'string', target: 'string' });
  if (isRemote({ target }) && checkpoint !== undefined)
    throw unimplemented("a server reads only its own files: leave out the checkpoint, and run the saver's restore op");
  const [file, restored] = await arriving(rest, async (open) => {
    const start = await open(place, 'MetaGraph', checkpoint === undefined);
    const found = await findModelAt(start, { kind: 'MetaGraph', fileBytes: rest.limits?.fileBytes });
    if (checkpoint === undefined) return [found, undefined];
    if (typeof checkpoint !== 'string' || typeof place === 'string')
      return [found, await open(checkpoint, 'checkpoint')];
    if (place instanceof URL) return [found, await open(remoteUrlOf(place, checkpoint) ?? checkpoint, 'checkpoint')];
    return [found, { ...start, path: start.files.resolve(joinPath(start.path, checkpoint)) }];
  });
  if (!isRemote({ target })) return startMetaGraph(file, restored, rest);
  const { device, allow, limits: { fileBytes, ...limits } = {} } = rest;
  return new Session(readMetaGraph(file, fileBytes).graph, {
    target,
    tls,
    metadata,
    connectTimeoutMs,
    device,
    allow,
    limits,
  });
}
